"""How a key is written in tf.Transform's files of statistics. It needs no tf.Transform."""

import base64
from typing import Any

import tensorflow as tf

# tf.Transform reads a key from its line's first space to the next. Those that look like the escaped are escaped too.
_ESCAPE = "<base64>"
_UNFIT_KEY = rf"|\C*[ \r\n]\C*|{_ESCAPE}\C*"


def escaped_keys(keys: Any) -> tf.Tensor:
    """As a file of statistics for each key has them."""
    is_unfit = tf.strings.regex_full_match(keys, _UNFIT_KEY)
    return tf.where(is_unfit, tf.strings.join([_ESCAPE, tf.io.encode_base64(keys)]), keys)


def unescaped_key(key: bytes) -> bytes:
    """The inverse of `escaped_keys`."""
    text = key.removeprefix(_ESCAPE.encode())
    return key if text == key else base64.urlsafe_b64decode(text + b"==")
