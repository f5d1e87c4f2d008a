"""Typed access to the `backend_config` of XLA instructions, which XLA keeps as a protobuf in JSON."""

import inspect
import json
import re
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import Message
from tensorflow.compiler.xla.service.hlo_pb2 import HloInstructionProto, HloModuleProto

from parcelio.errors import InputError
from parcelio.printing import printable
from tfparcel._compat import xla
from tfparcel._proto_json import from_json, to_json

__all__ = [
    "BackendConfigEntry",
    "backend_config",
    "backend_config_to_raw_string",
    "list_backend_configs",
    "module_of",
    "raw_backend_config",
    "set_backend_config",
    "set_raw_backend_config",
]

M = TypeVar("M", bound=Message)

# What protobuf's C++ printer escapes beyond JSON's minimum: angle brackets and invisible characters.
_ESCAPED_BY_XLA = re.compile(
    "[<>\x7f-\x9f\xad\u0600-\u0603\u06dd\u070f\u17b4\u17b5\u200b-\u200f\u2028-\u202e\u2060-\u2064\u206a-\u206f"
    "\ufeff\ufff9-\ufffb\U0001d173-\U0001d17a\U000e0001\U000e0020-\U000e007f]"
)


class BackendConfigEntry(NamedTuple):
    """An instruction that has a config. It is the module's own, so a change to it changes the module."""

    computation: str
    instruction: HloInstructionProto

    def __str__(self) -> str:
        """One line, with anything unprintable escaped."""
        instruction = self.instruction
        line = f"{self.computation}/{instruction.name} ({instruction.opcode}): {raw_backend_config(instruction)}"
        return printable(line)


def module_of(fn: tf.types.experimental.PolymorphicFunction, /, *args: Any, **kwargs: Any) -> HloModuleProto:
    """The optimized module that XLA compiles for `fn` on these arguments, which are values or `TensorSpec`s."""
    if not hasattr(fn, "experimental_get_compiler_ir"):
        raise InputError(f"expected a tf.function with jit_compile=True, found {type(fn).__name__}")
    concrete = fn.get_concrete_function(*args, **kwargs)
    if not xla.is_compiled(concrete):
        raise InputError("expected a tf.function with jit_compile=True, found one without")
    if any(isinstance(leaf, tf.TensorSpec) for leaf in tf.nest.flatten((args, kwargs))):
        compiled = xla.compiler_ir_for_specs(concrete)
    else:
        call = inspect.signature(fn).bind(*args, **kwargs)
        call.apply_defaults()  # TensorFlow's method fails on a default argument
        compiled = fn.experimental_get_compiler_ir(*call.args, **call.kwargs)
    return HloModuleProto.FromString(compiled(stage="optimized_hlo_serialized"))


def list_backend_configs(module: HloModuleProto) -> list[BackendConfigEntry]:
    """An entry for each instruction of `module` that has a config."""
    return [
        BackendConfigEntry(computation.name, instruction)
        for computation in module.computations
        for instruction in computation.instructions
        if instruction.backend_config
    ]


def backend_config(instruction: HloInstructionProto, message_class: type[M]) -> M:
    """A new message with the instruction's config. An empty config is the empty message.

    Text that does not parse, or has an unknown field, is a ValueError.
    """
    text, what = instruction.backend_config, f"the backend config of instruction {instruction.name!r}"
    if not text:
        return message_class()
    if not text.lstrip().startswith(b"{"):  # Python's parser takes [] and "" for the empty message
        raise InputError(f"{what} is not a JSON object, but starts with {text[:40]!r}; raw_backend_config reads it")
    message = from_json(text, message_class(), what)
    if b"-0" not in text:
        return message
    # XLA writes a negative zero as -0, which Python's JSON reads as the integer 0.
    tree = json.loads(text, parse_int=lambda digits: -0.0 if digits == "-0" else int(digits))
    return from_json(json.dumps(tree), message_class(), what)


def set_backend_config(instruction: HloInstructionProto, message: Message) -> None:
    """Writes `message` as the instruction's config, as XLA would."""
    set_raw_backend_config(instruction, backend_config_to_raw_string(message))


def raw_backend_config(instruction: HloInstructionProto) -> str:
    """The text, JSON or not. Bytes that are not UTF-8 become surrogates, which `set_raw_backend_config` restores."""
    return instruction.backend_config.decode(errors="surrogateescape")


def set_raw_backend_config(instruction: HloInstructionProto, text: str | bytes) -> None:
    """Sets the instruction's config to `text`, unchecked."""
    instruction.backend_config = text.encode(errors="surrogateescape") if isinstance(text, str) else text


def backend_config_to_raw_string(message: Message) -> str:
    """`message` as XLA writes it, which matters because XLA also compares and hashes configs as text.

    That is compact JSON with proto field names, defaults printed, fields in the order of their numbers, and C++'s
    spelling of floats and escapes. There are two differences, and XLA reads both: map entries are sorted by key, and
    well-known types such as `Any` are spelt as Python spells them.
    """
    if not isinstance(message, Message):
        raise InputError(f"expected a protobuf message, found {type(message).__name__}")
    text = _spell_message(json.loads(to_json(message, print_defaults=True)), message.DESCRIPTOR)
    return _ESCAPED_BY_XLA.sub(lambda match: _ascii_escape(match[0]), text)


def _spell_message(tree: Any, descriptor: Descriptor) -> str:
    """Protobuf's C++ printer puts fields in the order of their numbers; Python's puts the defaults last."""
    if descriptor.file.package == "google.protobuf":  # these have JSON forms of their own
        return _spell_plain(tree)
    fields = sorted((*descriptor.fields, *descriptor.file.pool.FindAllExtensions(descriptor)), key=lambda f: f.number)
    named = ((f"[{field.full_name}]" if field.is_extension else field.name, field) for field in fields)
    return _spell_object({name: _spell_field(tree[name], field) for name, field in named if name in tree})


def _spell_field(value: Any, field: FieldDescriptor) -> str:
    if field.message_type and field.message_type.GetOptions().map_entry:
        value_field = field.message_type.fields_by_name["value"]
        return _spell_object({key: _spell_value(value[key], value_field) for key in sorted(value)})
    if isinstance(value, list):
        return f"[{','.join(_spell_value(item, field) for item in value)}]"
    return _spell_value(value, field)


def _spell_value(value: Any, field: FieldDescriptor) -> str:
    if field.message_type:
        return _spell_message(value, field.message_type)
    if not isinstance(value, float):
        return _spell_plain(value)
    # C++ prints the digits that the type always holds, and if those do not read back, the digits that always do.
    width, short, long = (np.float32, 6, 9) if field.type == field.TYPE_FLOAT else (np.float64, 15, 17)
    number = width(value)
    text = f"{number:.{short}g}"
    return text if width(text) == number else f"{number:.{long}g}"


def _spell_object(members: dict[str, str]) -> str:
    return "{" + ",".join(f"{_spell_plain(name)}:{text}" for name, text in members.items()) + "}"


def _spell_plain(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _ascii_escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if char.isascii() else json.dumps(char)[1:-1]
