"""Flat values between TensorFlow's dtypes, by name, and Arrow's types, bit for bit."""

import functools
import re

import numpy as np
import pyarrow as pa

from parcelio.arrow import lists
from parcelio.errors import InputError
from parcelio.schema.field import TEXT

_QUANTIZED = re.compile(r"q(u?int\d+)")
# Arrow has no type for these. They travel in the nearest wider one.
_NARROW = re.compile(r"bfloat16|float[48]_\w+|u?int[24]")


def numpy_type(dtype: str) -> np.dtype:
    """That of the elements in memory. A quantized one is its integer."""
    if _NARROW.fullmatch(dtype):
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, dtype))
    return np.dtype(_QUANTIZED.sub(r"\1", dtype))


@functools.lru_cache(maxsize=256)
def arrow_type(dtype: str, meaning: str | None = None) -> pa.DataType:
    """The Arrow type that holds every value of `dtype`."""
    if dtype == "string":
        return pa.large_string() if meaning == TEXT else pa.large_binary()
    if (time := time_type(meaning)) is not None and dtype == stored_dtype(time):
        return time
    if dtype.startswith("complex"):
        part = pa.float32() if dtype == "complex64" else pa.float64()
        return pa.struct({"real": part, "imag": part})
    if dtype in ("variant", "resource"):
        raise InputError(f"Arrow has no type for {dtype}")
    if _NARROW.fullmatch(dtype):
        return pa.int8() if "int" in dtype else pa.float32()
    return pa.from_numpy_dtype(numpy_type(dtype))


def bits_type(dtype: str, meaning: str | None = None) -> pa.DataType:
    """The Arrow type of the elements as they lie in memory, from which `from_bits` makes `arrow_type`."""
    if is_converted(dtype):
        return pa.binary(2 if dtype == "bfloat16" else numpy_type(dtype).itemsize)
    return arrow_type(dtype, meaning)


@functools.lru_cache(maxsize=256)
def is_converted(dtype: str) -> bool:
    return bool(_NARROW.fullmatch(dtype)) or dtype.startswith("complex")


def dtype_for(type_: pa.DataType) -> str | None:
    """The dtype that holds every value of `type_` as it is, if there is one."""
    if lists.is_text(type_) or lists.is_bytes(type_):
        return "string"
    if pa.types.is_boolean(type_):
        return "bool"
    if pa.types.is_floating(type_):
        return f"float{type_.bit_width}"
    return str(type_) if pa.types.is_integer(type_) else None


def is_time(type_: pa.DataType) -> bool:
    return bool(pa.types.is_temporal(type_)) and not pa.types.is_interval(type_)


def stored_dtype(type_: pa.DataType) -> str | None:
    """Like `dtype_for`, and for a time, the integer that counts it."""
    return f"int{type_.bit_width}" if is_time(type_) else dtype_for(type_)


def meaning_of(type_: pa.DataType) -> str | None:
    return TEXT if lists.is_text(type_) else str(type_) if is_time(type_) else None


def time_type(meaning: str | None) -> pa.DataType | None:
    """The type of time that a field's `meaning` names, if it names one."""
    if meaning is None or meaning == TEXT:
        return None
    zoned = re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", meaning)
    return pa.timestamp(*zoned.groups()) if zoned else pa.type_for_alias(meaning)


def to_array(flat: np.ndarray, dtype: str) -> pa.Array:
    """Elements of `numpy_type(dtype)`, or strings as objects, as an array of `arrow_type(dtype)`."""
    type_ = arrow_type(dtype)
    if dtype.startswith("complex"):
        return pa.StructArray.from_arrays([flat.real.copy(), flat.imag.copy()], fields=list(type_))
    if dtype == "bfloat16":  # A cast may change a NaN's payload.
        flat = (flat.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return pa.array(flat if dtype == "string" else flat.astype(numpy_type(str(dtype_for(type_))), copy=False), type_)


def from_bits(bits: pa.Array, dtype: str) -> pa.Array:
    """A whole array of `bits_type(dtype)` as one of `arrow_type(dtype)`."""
    memory = bits.buffers()[1] if len(bits) else b""
    return to_array(np.frombuffer(memory, np.uint16 if dtype == "bfloat16" else numpy_type(dtype), len(bits)), dtype)


def to_numpy(values: pa.Array, dtype: str) -> np.ndarray:
    """The inverse of `to_array`, for an array without nulls."""
    if dtype.startswith("complex"):
        return np.stack([part.to_numpy() for part in values.flatten()], axis=1).view(dtype).reshape(-1)
    flat: np.ndarray = values.to_numpy(zero_copy_only=False)
    if dtype == "bfloat16":
        return (flat.view(np.uint32) >> 16).astype(np.uint16).view(numpy_type(dtype))
    return flat if dtype == "string" else flat.astype(numpy_type(dtype), copy=False)
