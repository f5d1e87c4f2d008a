"""The differences between two specs."""

from typing import Any

from parcelio.errors import InputError
from parcelio.schema import Difference, compiled, explain
from tfparcel.specs import native

__all__ = ["Difference", "diff", "explain", "require_match", "summary"]


def diff(expected: Any, actual: Any, *, exact: bool = False) -> list[Difference]:
    """Every place where the specs are incompatible. With `exact`, an unknown dimension matches only another.

    Where two nodes are of different kinds, their children are not compared.
    """
    return compiled.differences(native.text_of(expected), native.text_of(actual), exact)


def require_match(expected: Any, actual: Any, subject: str = "value") -> None:
    if differences := diff(expected, actual):
        raise InputError(explain(differences, subject))


def summary(spec: Any) -> str:
    """The top of a spec in a few words, such as "ragged int64 [?, ?]" or "a dict"."""
    return compiled.facts_of(native.text_of(spec)).summary
