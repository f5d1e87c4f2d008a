"""Loads parcelio's native library, and calls it by the rules in tf_ops/c_api/calls.h."""

import concurrent.futures.thread  # noqa: F401 - see the hooks for forks
import ctypes
import functools
import json
import os
from collections.abc import Iterator
from typing import Any

from parcelio import bridge, errors
from parcelio.interrupts import new_capsule

_PATH = os.path.join(os.path.dirname(__file__), "_core.so")
if not os.path.exists(_PATH):
    raise ImportError(
        f"parcelio's native library is not built: {_PATH} does not exist. "
        "In the checkout, run `pip install .`, or `make build` to work on the source in place."
    )
_library = ctypes.CDLL(_PATH)
bridge.attach(_PATH)
# Hooks that were registered earlier run after this one, so the locks that they take cannot hold up a reader's threads.
os.register_at_fork(
    before=_library.parcelio_before_fork,
    after_in_parent=_library.parcelio_after_fork,
    after_in_child=_library.parcelio_after_fork,
)

_MALFORMED, _MISMATCH, _GONE, _NO_MEMORY, _RAISED, _INTERRUPTED = -1, -2, -3, -4, -6, -7

_take_exception = ctypes.PYFUNCTYPE(ctypes.py_object)(("parcelio_take_exception", _library))
_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# A capsule keeps a pointer to its name.
_ARRAY, _STREAM = b"arrow_array", b"arrow_array_stream"
_encoder = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":"))


@functools.cache
def _function(name: str) -> Any:
    function = getattr(_library, f"parcelio_{name}")
    function.restype = ctypes.c_int64
    return function


def call(name: str, *arguments: Any, malformed: type[errors.Error] = errors.InputError) -> int:
    """Calls `parcelio_<name>`. Integers and handles cross as 64 bits. Data that is `malformed` raises that error."""
    return _checked(_function(name)(*map(_crossing, arguments)), malformed)


def _checked(result: int, malformed: type[errors.Error]) -> int:
    if result >= 0:
        return result
    if result == _RAISED:
        raise _take_exception()
    if result == _NO_MEMORY:
        raise errors.ResourceExhaustedError("there is not enough memory for the value")
    kinds = {
        _MALFORMED: malformed,
        _MISMATCH: errors.InputError,
        _GONE: errors.NotFoundError,
        _INTERRUPTED: errors.UnavailableError,
    }
    raise kinds.get(result, RuntimeError)(text())


def _crossing(argument: Any) -> Any:
    if isinstance(argument, Handle):
        return argument.address
    return ctypes.c_int64(argument) if isinstance(argument, int) else argument


def text() -> str:
    """The text that this thread's last call left."""
    start = ctypes.c_void_p()
    size = _function("text")(ctypes.byref(start))
    return ctypes.string_at(start, size).decode(errors="surrogateescape")


def ask(name: str, *arguments: Any, malformed: type[errors.Error] = errors.InputError) -> Any:
    """Calls a function that answers in JSON."""
    call(name, *arguments, malformed=malformed)
    return json.loads(text())


def to_json(tree: Any) -> bytes:
    """JSON for the native code, in which a file's name keeps its bytes."""
    return _encoder.encode(tree).encode(errors="surrogateescape")


class Handle:
    """A native object that `parcelio_<name>` makes. It is freed with this one."""

    def __init__(self, name: str, *arguments: Any, malformed: type[errors.Error] = errors.InputError) -> None:
        self.address = ctypes.c_int64(call(name, *arguments, malformed=malformed))
        self._owner = new_capsule(self.address.value, None, _library.parcelio_free)


class ArrowArray:
    """Room for an array of Arrow's C data interface. Once it is filled, `pyarrow.record_batch` or `array` takes it."""

    def __init__(self, type_: Any) -> None:
        """`type_` is the pyarrow schema or type of what it will hold."""
        self.room = (ctypes.c_int64 * 10)()
        self._type = type_

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[Any, Any]:
        return self._type.__arrow_c_schema__(), new_capsule(self.room, _ARRAY, None)


class ArrowStream:
    """The record batches of `schema` that `parcelio_<name>` streams. It can be iterated once."""

    def __init__(self, schema: Any, name: str, *arguments: Any, malformed: type[errors.Error]) -> None:
        self._schema, self._name, self._arguments, self._malformed = schema, name, arguments, malformed
        self._room, self._result = (ctypes.c_int64 * 5)(), ctypes.c_int64()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        self._exported = self._schema.__arrow_c_schema__()
        schema = ctypes.c_void_p(_address_in(self._exported, b"arrow_schema"))
        call(self._name, *self._arguments, schema, ctypes.byref(self._result), self._room)
        return new_capsule(self._room, _STREAM, None)

    def __iter__(self) -> Iterator[Any]:
        import pyarrow as pa

        try:
            yield from pa.RecordBatchReader.from_stream(self)
        except OSError:
            if self._result.value >= 0:
                raise
        _checked(self._result.value, self._malformed)
