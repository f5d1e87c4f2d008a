"""Counts in bins that are fixed beforehand, so that they merge exactly and hold no value of the data."""

import dataclasses

import numpy as np
import pyarrow as pa

# Every integer up to this size has a bin of its own.
EXACT = 256
_TEXT_BITS = 10
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB], np.uint64)
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)


@dataclasses.dataclass(frozen=True, eq=False)
class Histogram:
    """The bins that are not empty, in rising order, and the count of each."""

    bins: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))
    counts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def of(cls, bins: np.ndarray) -> "Histogram":
        """Counts how often each of `bins` comes."""
        if not len(bins):
            return cls()
        counts = np.bincount(bins - (least := int(bins.min())))
        found = np.flatnonzero(counts)
        return cls(found + least, counts[found])

    def __add__(self, other: "Histogram") -> "Histogram":
        bins, counts = np.concatenate([self.bins, other.bins]), np.concatenate([self.counts, other.counts])
        order = np.argsort(bins, kind="stable")  # which only has to merge two runs
        starts = np.flatnonzero(np.diff(bins[order], prepend=bins[order[:1]] - 1))
        return Histogram(bins[order[starts]], np.add.reduceat(counts[order], starts))

    def __len__(self) -> int:
        return len(self.bins)

    @property
    def total(self) -> int:
        """The sum of the counts."""
        return int(self.counts.sum())

    def at(self, bins: np.ndarray) -> np.ndarray:
        """The count of each of `bins`."""
        if not len(self):
            return np.zeros(len(bins), np.int64)
        places = np.searchsorted(self.bins, bins).clip(max=len(self) - 1)
        return np.where(self.bins[places] == bins, self.counts[places], 0)

    def shares_up_to(self, bins: np.ndarray) -> np.ndarray:
        """For each of `bins`, the share of it and all before it."""
        sums: np.ndarray = np.concatenate([[0], self.counts.cumsum()])
        return sums[np.searchsorted(self.bins, bins, side="right")] / self.total

    def without(self, bins: np.ndarray) -> "Histogram":
        """The same with those bins empty."""
        kept = ~np.isin(self.bins, bins)
        return Histogram(self.bins[kept], self.counts[kept])


def number_bins(numbers: np.ndarray) -> np.ndarray:
    """The first 16 bits of each as a float32, in the order of the numbers. A bin is under 0.8% of its values wide."""
    with np.errstate(over="ignore"):
        bits = numbers.astype(np.float32, copy=False).view(np.int32) >> 16
    return np.where(bits < 0, -(bits & 0x7FFF), bits)


def bin_values(bins: np.ndarray) -> np.ndarray:
    """The number that is nearest to 0 in each of `number_bins`."""
    return np.copysign((np.abs(bins).astype(np.int32) << 16).view(np.float32).astype(np.float64), bins)


def text_bins(texts: pa.LargeBinaryArray) -> np.ndarray:
    """Ten bits of a hash of each one's length and its first, middle and last 8 bytes. Arrow offers no hash."""
    _, offsets, data = texts.buffers()
    splits = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    padded = np.concatenate([np.frombuffer(data or b"", np.uint8)[splits[0] : splits[-1]], np.zeros(8, np.uint8)])
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    starts, lengths = splits[:-1] - splits[0], np.diff(splits)
    hashes = (words[starts] & _MASKS[np.minimum(lengths, 8)]) * _MIXERS[0] + lengths.astype(np.uint64)
    if len(long := np.flatnonzero(lengths > 8)):
        starts, rest = starts[long], lengths[long] - 8
        hashes[long] += words[starts + rest // 2] * _MIXERS[1] + words[starts + rest] * _MIXERS[2]
    hashes ^= hashes >> np.uint64(32)
    return ((hashes * _MIXERS[1]) >> np.uint64(64 - _TEXT_BITS)).astype(np.int64)
