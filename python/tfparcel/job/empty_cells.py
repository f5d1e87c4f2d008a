"""Says which line of the module to change when an empty cell has stopped the job."""

import ast
import contextlib
from collections.abc import Iterator

from parcelio.arrow.cells import shown
from parcelio.errors import InputError
from parcelio.files.errors import NO_DEFAULT
from parcelio.files.infer.starter import gap_default
from parcelio.printing import printable
from tfparcel.files import UserModule
from tfparcel.files.columns import columns_of


@contextlib.contextmanager
def advising(module: UserModule | None) -> Iterator[None]:
    """It goes by the error's text, which is all that a remote runner returns."""
    try:
        yield
    except InputError as error:
        for name in module.features if module else ():
            if module and f"column {shown(name)}: {NO_DEFAULT}" in str(error) and (advice := _advice(module, name)):
                error.args = ("\n".join([str(error), *map(printable, advice)]),)
        raise


def _advice(module: UserModule, name: str) -> list[str]:
    """Lines of text. There are none unless exactly one place in the module spells the feature out."""
    entries = [
        (key, value)
        for node in ast.walk(ast.parse(module.source))
        if isinstance(node, ast.Dict)
        for key, value in zip(node.keys, node.values, strict=True)
        if isinstance(key, ast.Constant) and key.value == name
        if isinstance(value, ast.Call) and ast.unparse(value.func).endswith("FixedLenFeature")
    ]
    if len(entries) != 1:
        return []
    ((key, call),) = entries
    place = f"line {key.lineno} of {module.path}"
    if "NUMBERS_WITH_GAPS" not in module.namespace:  # Only of a starter module is it known what a default leads to.
        return [f"To take such rows, add a default_value in {place}. A filter_fn can then leave them out."]
    (column,) = columns_of({name: module.features[name]})
    feature = f"{ast.unparse(call).removesuffix(')')}, default_value={gap_default(column.dtype, column.fixed)})"
    if name in module.namespace.get("LABELS", ()):
        outcome = "Rows without this label are then left out."
    elif column.fixed:
        outcome = "An empty cell then becomes zeros."
    else:
        has_ids = any(name in module.namespace.get(role, ()) for role in ("CATEGORICAL", "IDS"))
        as_number = "counts as a value of its own" if has_ids else "becomes 0 (if scaled, the mean), and is marked"
        becomes = "is empty text" if column.dtype == "string" else as_number
        outcome = f"An empty cell then {becomes}. If this is a label, add it to LABELS too, which leaves such rows out."
    line = f"    {ast.get_source_segment(module.source, key)}: {feature},"
    return [f"To take such rows, change {place} to:", line, outcome]
