"""What goes wrong in users' files, and the messages for it."""

import difflib
from collections.abc import Collection, Sequence

from parcelio.arrow.cells import shown
from parcelio.errors import DataLossError, InputError
from parcelio.printing import printable

NO_DEFAULT = "the cell is empty, and the feature has no default_value"
_MAX_NAMES = 100


class SourceError(InputError):
    """A file cannot be read as asked. The message names the place and the cause."""

    def __init__(self, *args: object) -> None:
        super().__init__(*map(printable, args))


def damaged(message: str) -> DataLossError:
    return DataLossError(printable(message))


def no_such_columns(where: str, missing: Sequence[str], present: Collection[str]) -> SourceError:
    lowered = {name.lower(): name for name in present}
    described = []
    for name in missing[:_MAX_NAMES]:
        close = difflib.get_close_matches(name.lower(), lowered, n=1, cutoff=0.8)
        described.append(shown(name) + (f" (did you mean {shown(lowered[close[0]])}?)" if close else ""))
    names = [shown(name) for name in list(present)[:_MAX_NAMES]]
    if len(present) > _MAX_NAMES:
        names.append(f"and {len(present) - _MAX_NAMES} more")
    return SourceError(f"{where} has no column {', '.join(described)}. Its columns are: {', '.join(names) or 'none'}")
