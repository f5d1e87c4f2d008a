"""The user's preprocessing_fn, in a form that reaches any worker and blames errors on the user's own lines."""

import ast
import contextlib
import copy
import functools
import hashlib
import inspect
import os
import site
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import tensorflow as tf

from tfparcel import files
from tfparcel.files import ModuleError, UserModule

_OUTPUT_TYPES = (tf.Tensor, tf.RaggedTensor, tf.SparseTensor)
_PYTHON_OPS = ("EagerPyFunc", "PyFunc", "PyFuncStateless")
_OUTPUT_DTYPES = (tf.int64, tf.float32, tf.string)


class Preprocessing:
    """Calls the module's preprocessing_fn. It is pickled as source text, with the modules imported from beside it."""

    function_name = "preprocessing_fn"

    def __init__(self, module: UserModule, custom_config: Mapping[str, Any] | None) -> None:
        if not callable(function := module.namespace.get(self.function_name)):
            raise ModuleError(f"{module.path} does not define a function {self.function_name}(inputs)")
        takes_config = "custom_config" in inspect.signature(function).parameters
        self._arguments = {"custom_config": dict(custom_config or {})} if takes_config else {}  # as TFX gives it
        self.path = module.path
        self._source = module.source
        self.features = dict(module.features)  # they may come from a file that no worker has
        self._module: UserModule | None = module
        self._is_copy = False
        self._neighbours: dict[str, bytes] = {}
        self._graph: tf.Graph | None = None
        self.modules: list[ModuleType] = []  # its own and those beside it, which no worker could import by name

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_module": None, "_graph": None, "modules": [], "_is_copy": True}

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        with _importable(self._neighbours if self._is_copy else {}):
            with tf.init_scope():  # the module's top level runs eagerly, as it did at the start
                self._module = self._module or files.load_module(self.path, self._source, features=self.features)
            try:
                returned = self._module.namespace[self.function_name](inputs, **copy.deepcopy(self._arguments))
            except (Exception, SystemExit) as error:
                raise ModuleError(self._explain(error, inputs)) from None
            outputs = self._checked(returned)
            if not self._is_copy and self._graph is None:
                self._graph = tf.compat.v1.get_default_graph()
                self._refuse_python()
                self._refuse_training()
                self._pack(self._module)  # only now, since the function may import too
        return outputs

    @property
    def digest(self) -> str:
        """The SHA-256 of the module's text, followed by those that it has imported from beside it."""
        texts = [self._source.encode(), *(text for _, text in sorted(self._neighbours.items()))]
        return hashlib.sha256(b"\0".join(texts)).hexdigest()

    @property
    def code(self) -> str:
        """As `digest`, but the same after a change of the module's comments or layout."""
        return hashlib.sha256(
            repr((ast.dump(ast.parse(self._source)), sorted(self._neighbours.items()))).encode()
        ).hexdigest()

    @property
    def arguments(self) -> str:
        return repr(self._arguments)

    def _pack(self, module: UserModule) -> None:
        neighbours = _imported_from(os.path.dirname(self.path))
        self._neighbours = {relative: Path(str(found.__file__)).read_bytes() for relative, found in neighbours.items()}
        self.modules = [sys.modules[module.namespace["__name__"]], *neighbours.values()]

    def _refuse_python(self) -> None:
        """A call of Python from the graph would work in this process and nowhere else."""
        for place in self._places(lambda node: node.op in _PYTHON_OPS):
            where = f", at:\n{place}" if place else ", in a function that it imports. "
            raise ModuleError(
                f"{self.path} calls Python from the graph{where}"
                "A saved transform cannot hold Python code; use TensorFlow's ops"
            )

    def _refuse_training(self) -> None:
        if found := tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.TRAINABLE_VARIABLES):
            raise ModuleError(f"{self.path} makes the trainable variable {found[0].name}; give it trainable=False")

    def places_of(self, node: str) -> list[str]:
        """Where the module may have made the graph node of that name, each as the frames of a traceback."""
        return list(filter(None, self._places(lambda found: found.name == node or node.startswith(f"{found.name}/"))))

    def _places(self, matches: Callable[[Any], bool]) -> list[str]:
        """A node inside a function is blamed on the op that calls the function. One from another file has no lines."""
        if self._graph is None:
            return []
        graph = self._graph.as_graph_def()
        functions = {function.signature.name: function for function in graph.library.function}

        def reaches(node: Any) -> bool:
            called = [function.name for attr in node.attr.values() for function in (attr.func, *attr.list.func)]
            return matches(node) or any(map(holds, filter(functions.__contains__, called)))

        @functools.cache
        def holds(function: str) -> bool:
            return any(map(reaches, functions[function].node_def))

        places = []
        for node in filter(reaches, graph.node):
            stack = self._graph.get_operation_by_name(node.name).traceback
            frames = [(self.path, frame.lineno, frame.name, None) for frame in stack if frame.filename == self.path]
            places.append("".join(traceback.format_list(frames)))
        return list(dict.fromkeys(places))

    def _explain(self, error: BaseException, inputs: Mapping[str, Any]) -> str:
        text = files.explain_error(error, self.path) or f"{self.path}: {type(error).__name__}: {error}"
        if isinstance(error, KeyError):
            text += f"\nThe inputs, from FEATURES, are: {', '.join(map(repr, inputs))}"
        return text

    def _checked(self, outputs: Any) -> dict[str, Any]:
        """tf.Transform has these rules too, but applies some only after it has read all the data."""
        subject = f"{self.path}: preprocessing_fn"
        if not isinstance(outputs, Mapping) or not outputs:
            found = "an empty one" if isinstance(outputs, Mapping) else type(outputs).__name__
            raise ModuleError(f"{subject} must return a dict of tensors, but returns {found}")
        for key, value in outputs.items():
            if not isinstance(key, str):
                raise ModuleError(f"{subject} returns the key {key!r}, which is not a string")
            if not isinstance(value, _OUTPUT_TYPES):
                raise ModuleError(
                    f"{subject} returns a {type(value).__name__} as {key!r}, not a dense, ragged or sparse tensor"
                )
            if value.dtype not in _OUTPUT_DTYPES:
                raise ModuleError(
                    f"{subject} returns {key!r} as {value.dtype.name}, but tf.Transform gives only int64, float32 "
                    "and string; use tf.cast"
                )
            if value.shape.rank == 0:
                raise ModuleError(f"{subject} returns a scalar as {key!r}; it needs one value for each row")
        return dict(outputs)


def _imported_from(directory: str) -> dict[str, ModuleType]:
    """The modules that were imported from `directory`, by relative path, unless pip put them there."""
    if directory in (*site.getsitepackages(), site.getusersitepackages()):
        return {}
    modules = {}
    for name, module in list(sys.modules.items()):
        stem = name.replace(".", "/")
        for relative in (f"{stem}.py", f"{stem}/__init__.py"):
            path = f"{directory}/{relative}"
            if getattr(module, "__dict__", {}).get("__file__") == path and os.path.isfile(path):
                modules[relative] = module
    return modules


@contextlib.contextmanager
def _importable(texts: Mapping[str, bytes]) -> Iterator[None]:
    if not texts:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="tfparcel-modules-") as directory:
        for relative, content in texts.items():
            Path(directory, relative).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, relative).write_bytes(content)
        sys.path.append(directory)
        try:
            yield
        finally:
            sys.path.remove(directory)
