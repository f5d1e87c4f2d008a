"""What saved weights record of the ids that they were trained with."""

import dataclasses
import functools
import hashlib
import weakref
from typing import Any

import numpy as np
import tensorflow as tf

from parcelio.errors import InputError
from tfparcel.arrow import from_arrow
from tfparcel.transform.id_space import id_space
from tfparcel.transform.meaning import Meaning

FORMAT_VERSION = 1
NO_TOKEN = -1

_KEY = [0x7466706172636C65, 0x746F6B656E730001]  # SipHash's; a part of the format
_TOKENS_AT_ONCE = 1 << 20

_known: weakref.WeakKeyDictionary[Meaning, dict[str, "IdDigests"]] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True, eq=False)
class IdDigests:
    """A vocabulary's ids, with a digest in the place of each token, since tokens may be users' names."""

    digests: np.ndarray  # for each id, 63 bits or NO_TOKEN
    unknown: range | None  # as in IdSpace
    buckets: np.ndarray  # with several unknown ids: for each id, the one that its token would fall to, from 0

    @classmethod
    def of(cls, meaning: Meaning, name: str) -> "IdDigests":
        known = _known.setdefault(meaning, {})
        if name not in known:
            with tf.init_scope():
                known[name] = cls._compute(meaning, name)
        return known[name]

    @classmethod
    def _compute(cls, meaning: Meaning, name: str) -> "IdDigests":
        space = id_space(meaning, name)
        count = len(space.unknown or ())
        digests = np.full(space.size, NO_TOKEN, np.int64)
        buckets = np.zeros(space.size if count > 1 else 0, np.min_scalar_type(count))
        for part in space.tokens.to_batches(_TOKENS_AT_ONCE):
            tokens, ids = from_arrow(part.select(["token"]))["token"], part["id"].to_numpy()
            digests[ids] = tf.strings.to_hash_bucket_strong(tokens, 2**63 - 1, _KEY).numpy()
            if count > 1:
                buckets[ids] = tf.strings.to_hash_bucket_fast(tokens, count).numpy()
        return cls(digests, space.unknown, buckets)

    @classmethod
    def read(cls, store: Any, label: str) -> "IdDigests | None":
        """From a layer's part of a weights file. None if it has none under `label`."""
        if f"{label}.header" not in store:
            return None
        version, *bounds = map(int, store[f"{label}.header"])
        if version > FORMAT_VERSION:
            raise InputError(
                f"the weights record their ids in format version {version}, newer than the version {FORMAT_VERSION} "
                "that this tfparcel reads. Upgrade tfparcel"
            )
        digests, buckets = (np.asarray(store[f"{label}.{part}"]) for part in ("digests", "buckets"))
        return cls(digests, range(*bounds) if bounds else None, buckets)

    def write(self, store: Any, label: str) -> None:
        store[f"{label}.header"] = np.array([FORMAT_VERSION, *self._bounds], np.int64)
        store[f"{label}.digests"], store[f"{label}.buckets"] = self.digests, self.buckets

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def _bounds(self) -> list[int]:
        return [] if self.unknown is None else [self.unknown.start, self.unknown.stop]

    @functools.cached_property
    def fingerprint(self) -> str:
        hasher = hashlib.sha256(str(self._bounds).encode())
        hasher.update(self.digests.data)
        return hasher.hexdigest()[:32]

    def changes_from(self, old: "IdDigests") -> str | None:
        """Which ids of `old` mean something else here, in words. None if there are only more tokens."""
        shared = min(len(old), len(self))
        had_token = old.digests != NO_TOKEN
        kept = had_token[:shared] & (old.digests[:shared] == self.digests[:shared])
        if lost := int(had_token.sum() - kept.sum()):
            return f"{lost:,} of {had_token.sum():,} ids no longer have their token"
        if old.unknown is None or self.unknown is None:  # stock buckets follow the tokens
            return "the ids of unknown tokens may have moved" if len(old) != len(self) else None
        return "the ids of unknown tokens have moved" if old.unknown != self.unknown else None
