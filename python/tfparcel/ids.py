"""Ids that keep their meaning from one analysis to the next. docs/ids.md is the manual."""

from collections.abc import Iterable
from typing import Any

from parcelio import fs
from parcelio.errors import requires_extra


def stable_ids(
    x: Any,
    name: str,
    capacity: int,
    num_oov_buckets: int = 1,
    *,
    reserved_tokens: Iterable[str | bytes | int] = (),
    frequency_threshold: int = 1,
    expire_after: int | None = None,
    extends: fs.Path | None = None,
) -> Any:
    """In a `preprocessing_fn`: maps tokens to ids that never move, from 0 to `capacity + num_oov_buckets - 1`.

    The vocabulary `name` keeps all the ids that it has given out in the output directory. Tokens that it lacks are
    added, the commonest first, until there are `capacity`. The others are hashed to the last ids.

    The integer 7 and the text "7" are one token. A token is a line of a file, so the empty string, text with a line
    break and the file's filler lines are always unknown.

    Args:
      x: a dense, ragged or sparse tensor of strings or integers; or a list, tuple or dict of those, to share the ids.
      name: the vocabulary's name.
      capacity: the most tokens that get an id of their own. A later analysis may raise it, which adds ids at the end.
      num_oov_buckets: how many ids the other tokens share. They follow the first capacity, and never move. With 0,
        those tokens become -1.
      reserved_tokens: these have the first ids, in order, as for padding. They count in the capacity, and never expire.
      frequency_threshold: how often a token must be in the window to get an id. It keeps the id if its count falls.
      expire_after: retires a token that so many of the newest partitions lack. Its id may go to another token once
        no stored row has it. The number may exceed the window. For input with no partitions, each job with new input
        counts as one.
      extends: ids to begin with: a file with one token a line, or the directory of another transform.

    Returns:
      int64 ids, in the structure and the shapes of `x`.
    """
    with requires_extra("transform"):  # only now, since importing tf.Transform changes `tf.keras`
        from tfparcel._compat import tft_tracing
        from tfparcel.job import stable_lookup

        rules = reserved_tokens, frequency_threshold, expire_after
        options = stable_lookup.checked(name, capacity, num_oov_buckets, *rules, extends)
        if tft_tracing.is_active():  # the job computes it, and needs no Beam
            return stable_lookup.lookup(x, options, lambda options: options)
        from tfparcel.beam import stable_analyzer

    return stable_lookup.lookup(x, options, stable_analyzer.analyzer)
