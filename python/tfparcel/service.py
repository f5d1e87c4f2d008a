"""tf.data service with the structure of each dataset checked, and servers that have tfparcel's ops."""

import os
import re
import socket
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.data_service_pb2 import DataServiceMetadata
from tensorflow.core.protobuf.struct_pb2 import StructuredValue

from parcelio.errors import InputError
from tfparcel import _proto_json, specs, values
from tfparcel._compat import data_service
from tfparcel.data.fingerprint import fingerprint_of
from tfparcel.errors import failed_precondition, invalid_argument, not_found

__all__ = ["from_dataset_id", "register_dataset", "start_dispatcher", "start_worker", "validate_matching_dataset"]

_stock = tf.data.experimental.service
# Ends a registered spec, before the dataset's fingerprint: the key of a fixed64 field 2047, which other readers skip.
_FINGERPRINT_KEY = b"\xf9\x7f"
_COMPRESSIONS = {
    "AUTO": DataServiceMetadata.COMPRESSION_SNAPPY,
    "SNAPPY": DataServiceMetadata.COMPRESSION_FORCED_SNAPPY,
    None: DataServiceMetadata.COMPRESSION_OFF,
}


def validate_matching_dataset(dataset_id: str, metadata1: DataServiceMetadata, metadata2: DataServiceMetadata) -> None:
    """Raises `InvalidArgumentError`, with every difference, unless the two describe datasets that may share an id.

    It compares the element specs and then every other field. An unknown dimension matches only an unknown one, and an
    unset field equals its default.
    """
    for metadata in (metadata1, metadata2):
        if not isinstance(metadata, DataServiceMetadata):
            raise InputError(f"expected a DataServiceMetadata, found {type(metadata).__name__}")
    differences = _spec_differences(dataset_id, metadata1.element_spec, metadata2.element_spec)
    for field in DataServiceMetadata.DESCRIPTOR.fields:
        first, second = getattr(metadata1, field.name), getattr(metadata2, field.name)
        if field.name != "element_spec" and first != second:
            names = {value.number: value.name for value in field.enum_type.values} if field.enum_type else {}
            differences.append(specs.Difference(field.name, *(names.get(n, str(n)) for n in (first, second))))
    if differences:
        raise invalid_argument(
            f"datasets with the same id must have the same structure, but two with the id {dataset_id!r} differ:\n"
            f"{_lines(differences)}\n"
            "To fix this, register the same dataset each time, or give the new one another dataset_id."
        )


def register_dataset(
    service: str, dataset: tf.data.Dataset, dataset_id: str | None = None, *, compression: str | None = "AUTO"
) -> tf.Tensor:
    """Registers `dataset` with the dispatcher at `service`, and returns its id as a string tensor.

    A dispatcher cannot replace a dataset, so under an id that is in use, any other is an `InvalidArgumentError`.

    Args:
        service: The dispatcher, as "[protocol://]host:port".
        dataset: What the workers will produce.
        dataset_id: By default the dispatcher makes one up.
        compression: "AUTO", "SNAPPY" or None, for elements on their way from the workers. An element that is one packed
            or ragged value is always compressed, since TensorFlow's workers cannot send it otherwise.
    """
    protocol, address = _protocol_and_address(service)
    if compression not in _COMPRESSIONS:
        raise InputError(f"compression must be one of {list(_COMPRESSIONS)}, but is {compression!r}")
    if compression is None and data_service.flat_dtypes(dataset) == [tf.variant]:
        compression = "SNAPPY"  # a worker takes a lone variant, packed or ragged, for a compressed element
    spec = specs.spec_to_proto(dataset.element_spec).SerializeToString()
    # As TensorFlow's function does, except that it leaves the spec out in a graph, and then nothing can be checked.
    policy = dataset.options().experimental_external_state_policy if tf.executing_eagerly() else None
    if compression is not None:
        dataset = dataset.map(lambda *element: data_service.compress(element), num_parallel_calls=tf.data.AUTOTUNE)

    def register(variant: tf.Tensor, encoded: bytes) -> tf.Tensor:
        metadata = DataServiceMetadata(element_spec=encoded, compression=_COMPRESSIONS[compression])
        return tf.raw_ops.RegisterDatasetV2(
            dataset=variant,
            address=address,
            protocol=protocol,
            external_state_policy=(policy or tf.data.experimental.ExternalStatePolicy.WARN).value,
            requested_dataset_id=dataset_id,
            metadata=metadata.SerializeToString(),
        )

    variant = tf.data.experimental.to_variant(dataset)
    if not dataset_id:
        return register(variant, spec)

    @tf.autograph.experimental.do_not_convert
    def register_checked(variant: tf.Tensor) -> tf.Tensor:
        fingerprint = _FINGERPRINT_KEY + fingerprint_of(variant)
        try:
            result = register(variant, spec + fingerprint)
        except tf.errors.InvalidArgumentError as error:
            if "same ID" in error.message:  # This names the difference by its key path, if it is in the spec.
                _check_registered(service, dataset_id, spec)
            raise
        # Afterwards, because a check made first could be overtaken by another client's registration.
        if not _check_registered(service, dataset_id, spec).endswith(fingerprint):
            raise invalid_argument(
                f"the id {dataset_id!r} is in use for a dataset with other files, values or steps, or for one that "
                "was registered without tfparcel. The dispatcher would go on serving that one.\n"
                "To fix this, give the new dataset another dataset_id, such as one that ends in the date."
            )
        return result

    if tf.executing_eagerly():
        return register_checked(variant)
    return tf.ensure_shape(tf.py_function(register_checked, [variant], tf.string), [])


def _check_registered(service: str, dataset_id: str, spec: bytes) -> bytes:
    """Returns the registered spec. The dispatcher compares specs too, but takes the lists within them for sets."""
    registered = _fetch_spec(service, dataset_id)
    validate_matching_dataset(dataset_id, *(DataServiceMetadata(element_spec=each) for each in (registered, spec)))
    return registered


def from_dataset_id(
    processing_mode: Any, service: str, dataset_id: str | tf.Tensor, element_spec: Any = None, **options: Any
) -> tf.data.Dataset:
    """Reads a registered dataset, and refuses an `element_spec` that differs from the registered one.

    Args:
        processing_mode: A `ShardingPolicy`, "parallel_epochs" or "distributed_epoch".
        service: The dispatcher, as "[protocol://]host:port".
        dataset_id: What `register_dataset` was given, or what it returned.
        element_spec: By default the registered one. It is needed only for an id that a graph computes.
        **options: Those of `tf.data.experimental.service.from_dataset_id`, such as `job_name`.

    Raises:
        ValueError: `element_spec` differs from the registered one.
        tf.errors.NotFoundError: The id is not registered.
        tf.errors.FailedPreconditionError: TensorFlow's function registered it in a graph, which stores no spec.
        tf.errors.InvalidArgumentError: As it is read, an element lacks a dimension that only `element_spec` states.
    """

    def registered_spec(name: str) -> Any:
        encoded = _fetch_spec(service, name)
        if not encoded:
            raise failed_precondition(
                f"dataset {name!r} was registered without its element spec, as TensorFlow's register_dataset does in "
                "a tf.function, so no spec can be checked against it. Register it with tfparcel.register_dataset."
            )
        registered = specs.spec_from_proto(_parse_spec(name, encoded))
        if element_spec is not None and (differences := specs.diff(element_spec, registered)):
            raise InputError(
                f"dataset {name!r} does not match element_spec:\n{_lines(differences)}\n"
                "To fix this, leave element_spec out, which takes the registered one, or read another dataset_id."
            )
        return registered

    known_id = tf.get_static_value(dataset_id)
    if known_id is not None:
        dataset_id = _text_of(known_id)
        registered = registered_spec(dataset_id)
        spec = registered if element_spec is None else element_spec
        is_exact = not specs.diff(spec, registered, exact=True)
    elif element_spec is None:
        raise InputError("element_spec is needed when dataset_id is not known until the graph runs")
    else:
        dataset_id, spec, is_exact = _checked_id(dataset_id, registered_spec), element_spec, False
    dataset = _stock.from_dataset_id(processing_mode, service, dataset_id, spec, **options)
    if is_exact:
        return dataset
    # TensorFlow believes a dimension that the reader's spec claims, and computes with it. `unpack` checks it.
    is_tuple = type(spec) is tuple  # which `map` spreads over the arguments
    return dataset.map(lambda *args: values.unpack(values.pack(args if is_tuple else args[0]), spec))


def start_dispatcher(
    port: int = 0, *, public: bool = False, work_dir: str | os.PathLike[str] | None = None, **config: Any
) -> Any:
    """Starts a `DispatchServer` in this process.

    It stops when the returned object is dropped. Its `target` is the `service` of the other functions.

    Args:
        port: By default any free one.
        public: Needed as consent: TensorFlow listens on every interface, and whoever connects can run code.
        work_dir: Where it keeps its state, so that it resumes after a restart. By default it keeps none.
        **config: Other arguments of `tf.data.experimental.service.DispatcherConfig`.
    """
    if work_dir is not None:
        config = {"work_dir": os.fspath(work_dir), "fault_tolerant_mode": True, **config}
    _check_port(port, public)
    return _stock.DispatchServer(_stock.DispatcherConfig(port=port, **config))


def start_worker(service: str, port: int = 0, *, public: bool = False, host: str = "localhost", **config: Any) -> Any:
    """Starts a `WorkerServer` in this process.

    It returns once the dispatcher has answered, and stops when the returned object is dropped.

    Args:
        service: The dispatcher, as "[protocol://]host:port".
        port: By default any free one.
        public: Needed as consent: TensorFlow listens on every interface, and whoever connects can run code.
        host: The name by which the readers reach this worker.
        **config: Other arguments of `tf.data.experimental.service.WorkerConfig`.
    """
    protocol, address = _protocol_and_address(service)
    # TensorFlow would wait for ever for a dispatcher that cannot exist.
    if not re.fullmatch(r".+:\d+", address):
        raise InputError(f"expected the dispatcher as HOST:PORT, found {service!r}")
    _check_port(port, public)
    config = {"protocol": protocol, "worker_address": f"{host}:%port%", **config}
    return _stock.WorkerServer(_stock.WorkerConfig(address, port=port, **config))


def _protocol_and_address(service: str) -> tuple[str, str]:
    if not isinstance(service, str) or not service or service.count("://") > 1:
        raise InputError(f"service must be a string of the form [protocol://]host:port, but is {service!r}")
    protocol, _, address = service.rpartition("://")
    return protocol or "grpc", address


def _check_port(port: int, public: bool) -> None:
    if not public:
        raise InputError(
            "TensorFlow's servers listen on every network interface, and whoever reaches the port can run code here. "
            "Where a firewall or a container keeps others out, pass --public, or public=True"
        )
    if port:  # gRPC lets two servers share a port, and then each gets some of the other's calls.
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise OSError(error.errno, f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def _text_of(dataset_id: Any) -> str:
    value = np.asarray(dataset_id).item()
    return value.decode() if isinstance(value, bytes) else str(value)


def _checked_id(dataset_id: tf.Tensor, check: Callable[[str], Any]) -> tf.Tensor:
    """`dataset_id`, once `check` has passed it: now, or in a graph when the graph runs."""

    def run(value: tf.Tensor) -> tf.Tensor:
        check(_text_of(value.numpy()))
        return value

    if tf.executing_eagerly():
        return run(dataset_id)
    return tf.ensure_shape(tf.py_function(run, [dataset_id], dataset_id.dtype), [])


def _fetch_spec(service: str, dataset_id: str) -> bytes:
    protocol, address = _protocol_and_address(service)
    try:
        return data_service.registered_spec(dataset_id, address, protocol)
    except RuntimeError as error:
        raise not_found(f"the dispatcher at {address} gave no dataset with the id {dataset_id!r}: {error}") from None


def _parse_spec(dataset_id: str, encoded: bytes) -> StructuredValue:
    try:
        proto = StructuredValue.FromString(encoded)
    except DecodeError:
        proto = StructuredValue()
    proto.DiscardUnknownFields()
    if encoded and not proto.ListFields():
        raise invalid_argument(f"the element spec of dataset {dataset_id!r} does not parse as a StructuredValue")
    return proto


def _spec_differences(dataset_id: str, *encoded: bytes) -> list[specs.Difference]:
    protos = [_parse_spec(dataset_id, one) for one in encoded]
    if protos[0] == protos[1]:
        return []
    if not all(encoded):
        return [specs.Difference("element_spec", *("a spec" if one else "none" for one in encoded))]
    try:
        first, second = map(specs.spec_from_proto, protos)
    except ValueError:  # such as a TypeSpec whose class this process has not imported
        return [specs.Difference("element_spec", *(_proto_json.to_json(proto) for proto in protos))]
    return [item._replace(path=f"element_spec{item.path}") for item in specs.diff(first, second, exact=True)]


def _lines(differences: list[specs.Difference]) -> str:
    return "\n".join(f"  {difference}" for difference in differences)
