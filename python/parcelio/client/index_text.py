"""The JSON of a sparse tensor's indices. It has a list for each entry, which costs `json` several times the entry."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from parcelio.client.rest import Encoded

# The key of some indices, up to their first number, if the first index is [n, 0] and another follows. ~ is white space.
_START = re.compile(
    r"""\.indices"~:~(?P<matrix>\[)~\[(?P<indent>~)(?=[0-9]+(?P<comma>~,~)0(?P<between>~\]~,~\[(?P=indent)))""".replace(
        "~", r"[ \t\r\n]*"
    )
)


class Lists(NamedTuple):
    """The indices of a matrix in which each row's entries are its first places."""

    rows: list[int]  # those that have entries, rising
    lengths: list[int]


def of_lists(lengths: Sequence[int]) -> Encoded:
    """For rows whose entries are their first places."""
    joined = _joined(range(len(lengths)), lengths, ",", "],[")
    return Encoded(f"[[{joined}]]" if joined else "[]")


def of_numbers(lengths: Sequence[int], numbers: Sequence[int]) -> Encoded:
    """`numbers` are those of the entries' indices within their rows."""
    gaps = ",%d" * (len(numbers) // max(sum(lengths), 1))
    form = "".join([f",[{row}{gaps}]" * length for row, length in enumerate(lengths)])
    return Encoded(f"[{form[1:]}]" % tuple(numbers))


def cut_out_lists(text: str) -> tuple[str, dict[int, Lists]]:
    """A response with a random number in place of each evenly spaced `Lists`, and what those numbers stand for."""
    parts, found, done = [], {}, 0
    for match in _START.finditer(text):
        # What follows a matrix of numbers is another key, or the end of the object.
        stop = text.find('"', match.end())
        after = text[match.end() : stop if stop >= 0 else None].partition("}")[0]
        inside = after[: max(after.rfind("]"), 0)]
        if lists := _lists_in(inside.rstrip(" \t\r\n"), match["comma"], match["between"]):
            mark = int.from_bytes(os.urandom(16), "big")
            found[mark] = lists
            parts += [text[done : match.start("matrix")], f"{mark} "]
            done = match.end() + len(inside) + 1
    return "".join([*parts, text[done:]]), found


def _lists_in(text: str, comma: str, between: str) -> Lists | None:
    """It guesses from where the rows seem to start, and takes the guess only if that gives exactly the text again."""
    close = between[: between.index("]") + 1]
    parts = text.split(f"{comma}0{close}")
    try:
        rows = [int(part[part.rfind("[") + 1 :]) for part in parts[:-1]]
    except ValueError:
        return None
    lengths = [part.count("]") + 1 for part in parts[1:]]
    if not rows or rows != sorted(set(rows)) or not 0 <= rows[0] <= rows[-1] < 2**63:
        return None
    if (sum(lengths) - 1) * len(comma + between) > len(text):  # before a wrong guess can make a far longer text
        return None
    return Lists(rows, lengths) if _joined(rows, lengths, comma, between) + close == text else None


def _joined(rows: Sequence[int], lengths: Sequence[int], comma: str, between: str) -> str:
    """From the first number of the first index to the last of the last."""
    places = list(map(str, range(max(lengths, default=0))))
    return between.join(
        [
            f"{row}{comma}" + f"{between}{row}{comma}".join(places[:length])
            for row, length in zip(rows, lengths, strict=True)
            if length
        ]
    )
