"""Which partitions are the newest, by their names."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from parcelio.datasets import order

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d\d*")
_YEAR_FIRST = re.compile(r"(19|20)\d\d(\D.*|\d\d|\d{4,})?")
_YEAR_LAST = re.compile(r"\d\d?([-._/])\d\d?\1(19|20)\d\d")
_CALENDAR = {"year": 0, "month": 1}  # the largest units, wherever they stand in a name
_DAYS = ("day", "d", "dt", "ds", "date")
_CLOCK = ("hour", "hr", "h", "minute", "min")
_YEAR = re.compile(r".*year|y|yr|yyyy", re.IGNORECASE)
_MONTH = re.compile(r".*month|m|mm|mo|mon", re.IGNORECASE)
_UNIT = re.compile(
    "|".join([".*(quarter|week|day|date|hour|minute).*|q|w|wk|dd|hh", _YEAR.pattern, _MONTH.pattern, *_DAYS, *_CLOCK]),
    re.IGNORECASE,
)


class Series:
    """Partitions whose names have one form, such as dt=2026-03-01/country=de, in the order of time."""

    def __init__(self, names: Iterable[str], like: Collection[str]) -> None:
        """Has those of `names` that have the form of one of `like`."""
        forms = set(map(_form, like))
        self._parts = {name: _parts(name) for name in names if name and _form(name) in forms}
        values: dict[str, list[str]] = {}
        for key, value in (pair for parts in self._parts.values() for pair in parts if pair[1]):
            values.setdefault(key, []).append(value)
        self._time_keys = _time_keys(values)
        self.unclear_key = _unclear_key({key: own for key, own in values.items() if key in self._time_keys})
        self._counts = {key for key in self._time_keys & values.keys() if key in _CALENDAR or _with_digits(values[key])}
        times = sorted(set(map(self._time, self._parts)), reverse=True)
        number = {time: index for index, time in enumerate(times)}
        # How many times are newer than each partition's. Those of one time, such as a day's countries, are as old.
        self.ages = {name: number[self._time(name)] for name in self._parts}

    def place_of(self, name: str) -> tuple[Any, ...]:
        """The sort key: the oldest comes first, and before it all that are not of the series."""
        return -self.ages.get(name, len(self.ages)), order.partition_key(name)

    def segment_of(self, name: str) -> tuple[tuple[str, str], ...]:
        """What the name says apart from the time, such as the country."""
        return tuple(pair for pair in self._parts.get(name, ()) if pair[0] not in self._time_keys)

    def is_out_of_order(self, name: str) -> bool:
        """Whether the name would not sort by its time, as with dt=12-31-2025, month=Mar, or dt=latest among dates."""
        values = [value for key, value in self._parts.get(name, ()) if value and key in self._counts]
        return _with_digits(values) != values or any(map(_YEAR_LAST.fullmatch, values))

    def _time(self, name: str) -> tuple[Any, ...]:
        parts = sorted(self._parts[name], key=lambda pair: _CALENDAR.get(pair[0], len(_CALENDAR)))
        return tuple(order.value_key(value) for key, value in parts if key in self._time_keys)


def _time_keys(values: Mapping[str, list[str]]) -> set[str]:
    """Those that tell the time, and not a shard or a region. `values` has the keys in the order of a name."""
    numbered = {key: found for key, own in values.items() if (found := _with_digits(own))}
    if dated := {key for key, own in numbered.items() if all(map(_DATE.fullmatch, own))}:
        return {*dated, *_CLOCK}
    year = _year_key(numbered)
    has_calendar = year and any(map(_MONTH.fullmatch, numbered))
    # Beside a year and a month, or above a year, a number with no unit's name is that of a store or a shard.
    others = numbered if has_calendar else itertools.takewhile(year.__ne__, numbered) if year else ()
    return _counting_keys(values, numbered) - {key for key in others if key != year and not _UNIT.fullmatch(key)}


def _counting_keys(values: Mapping[str, list[str]], numbered: Mapping[str, list[str]]) -> set[str]:
    if day := next((key for key in numbered if key.lower() in _DAYS), None):
        above = itertools.takewhile(day.__ne__, numbered)
        return {day, *_CALENDAR, *_CLOCK, *(key for key in above if all(each[0].isdigit() for each in values[key]))}
    counted = {key for key, own in numbered.items() if own == values[key]}
    return {*counted, *_CALENDAR} if counted else set(values)


def _year_key(values: Mapping[str, list[str]]) -> str | None:
    """By its name, or else by its values, which may be whole dates."""
    by_values = (key for key, own in values.items() if all(map(_YEAR_FIRST.fullmatch, own)))
    return next(itertools.chain(filter(_YEAR.fullmatch, values), by_values), None)


def _unclear_key(times: Mapping[str, list[str]]) -> str | None:
    """A key that could be a unit of time as well as a store above one, or a shard below: nothing in the names tells."""
    keys = list(times)
    if keys[1:] and not _UNIT.fullmatch(last := keys[-1]) and len(set(times[last])) > 1:
        return None if all(map(_DATE.fullmatch, times[last])) else last
    if not keys or _year_key(times) or _UNIT.fullmatch(keys[0]) or len(set(times[keys[0]])) == 1:
        return None
    return keys[0] if any(map(_UNIT.fullmatch, keys[1:])) else None


def _with_digits(values: list[str]) -> list[str]:
    return [value for value in values if any(map(str.isdigit, value))]


def _parts(name: str) -> list[tuple[str, str]]:
    """A plain part, such as "day-3", goes by what comes before its first number."""
    return [(re.sub(r"\d.*", "#", key), key) if value is None else (key, value) for key, value in order.parts_of(name)]


def _form(name: str) -> tuple[str, ...]:
    return tuple(key for key, _ in _parts(name))
