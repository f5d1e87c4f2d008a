"""Drop-in replacements for tf.Transform's WriteTransformFn and ReadTransformFn, on versioned directories."""

import json
import tempfile
from collections.abc import Mapping
from typing import Any

import apache_beam as beam
from google.protobuf import text_format
from tensorflow_transform.tf_metadata import metadata_io

from parcelio import fs
from parcelio.errors import InputError, NotFoundError
from parcelio.kinds import TRANSFORM, store_of
from parcelio.outputs import layout
from parcelio.outputs.layout import TRANSFORM_FN_DIR, TRANSFORMED_METADATA_DIR
from parcelio.store import Attempt, Store, check_keep, deferring_failure
from tfparcel.beam.stable_analyzer import extend_from
from tfparcel.errors import as_tensorflow_errors
from tfparcel.transform import model, publishing, replacing, transform_info

__all__ = ["TRANSFORMED_METADATA_DIR", "TRANSFORM_FN_DIR", "ReadTransformFn", "WriteTransformFn"]


class WriteTransformFn(beam.PTransform):
    """Publishes a transform_fn as the current version of `path`. Its one element, None, follows the write.

    A bundle that is retried publishes once.

    Args:
      path: any path.
      keep: how many versions to keep, or None for all.
      require_same_specs: fail, with the diff, if the input or output spec is not the current version's.
      require_stable_ids: likewise if an id of any vocabulary would change. Those of `stable_ids` are always checked.
      raw_metadata: the DatasetMetadata of the inputs, for `raw_feature_spec()`. By default it is derived.
    """

    def __init__(
        self,
        path: fs.Path,
        *,
        keep: int | None = publishing.DEFAULT_KEEP,
        require_same_specs: bool = False,
        require_stable_ids: bool = False,
        raw_metadata: Any = None,
    ) -> None:
        super().__init__()
        check_keep(keep)
        self._store = store_of(path, TRANSFORM)
        self._keep = keep
        self._require_same_specs = require_same_specs
        self._require_stable_ids = require_stable_ids
        self._raw_schema_text = None if raw_metadata is None else text_format.MessageToString(raw_metadata.schema)

    def _extract_input_pvalues(self, transform_fn: tuple[Any, Any]) -> tuple[Any, list[Any]]:
        model_directory, metadata = transform_fn
        deferred = getattr(metadata, "deferred_metadata", None)
        return transform_fn, [model_directory] if deferred is None else [model_directory, deferred]

    # Beam reads the annotations of `expand`, and warns of any that is not a PCollection or Any.
    @as_tensorflow_errors()
    def expand(self, transform_fn: Any) -> Any:
        model_directory, metadata = transform_fn
        if not hasattr(metadata, "schema"):
            raise InputError(f"a transform_fn's second part must be a DatasetMetadata, not {type(metadata).__name__}")
        replacing.require_no_rows(self._store)
        extend_from(model_directory, self._store.path)
        deferred = getattr(metadata, "deferred_metadata", None)
        start = model_directory.pipeline | "Start" >> beam.Create([None])
        attempt = start | "Stage" >> beam.Map(
            _stage,
            self._store,
            beam.pvalue.AsSingleton(model_directory),
            metadata if deferred is None else beam.pvalue.AsSingleton(deferred),
            asset_map=dict(getattr(metadata, "asset_map", None) or {}),
            raw_schema_text=self._raw_schema_text or getattr(metadata, "raw_schema_text", None),
            require_same_specs=self._require_same_specs,
            require_stable_ids=self._require_stable_ids,
        )
        # As a side input the attempt is fixed before the commit starts, so every retry commits the same one.
        end = model_directory.pipeline | "End" >> beam.Create([None])
        return end | "Commit" >> beam.Map(
            _commit, beam.pvalue.AsSingleton(attempt), self._keep, self._require_stable_ids
        )


@as_tensorflow_errors()
def _stage(
    _: None,
    store: Store,
    model_directory: fs.Path,
    metadata: Any,
    *,
    asset_map: Mapping[str, str],
    raw_schema_text: str | None,
    **requirements: bool,
) -> Attempt:
    source = fs.normalize(model_directory)
    names = list(filter(layout.is_published, fs.list_files(source)))
    if model.FILE in names:
        model.check_model(source, names)
    elif not fs.is_directory(source) or fs.is_file(f"{store.path}/{layout.MODEL}"):
        # Stock code copies any folder. So does this, unless that would replace a model with none.
        raise NotFoundError(f"{source}/{model.FILE} is missing")
    attempt = store.begin()
    try:
        fs.copy_files(source, f"{attempt.directory}/{TRANSFORM_FN_DIR}", names)
        fs.make_directory(f"{attempt.directory}/{TRANSFORMED_METADATA_DIR}")
        fs.create(f"{attempt.directory}/{layout.SCHEMA}", text_format.MessageToString(metadata.schema).encode())
        if asset_map:
            fs.create(f"{attempt.directory}/{layout.ASSET_MAP}", json.dumps(asset_map).encode())
        publishing.add_raw_schema(attempt.directory, raw_schema_text)
        replacing.check_staged(attempt, **requirements)
    except BaseException:
        with deferring_failure(store.path):
            attempt.discard()
        raise
    return attempt


@as_tensorflow_errors()
def _commit(_: None, attempt: Attempt, keep: int | None, require_stable_ids: bool) -> None:
    try:
        publishing.commit(attempt, keep, require_stable_ids)
    except InputError:  # a refusal, which no retry would change
        attempt.discard()
        raise


class ReadTransformFn(beam.PTransform):
    """Reads the transform_fn in `path`: the version that is current as the pipeline is built, or `version`.

    Its files are checked at that time. On a local disk the version is held; elsewhere, `keep` must let it outlast the
    pipeline. Writing the result again keeps the asset map and the raw schema.
    """

    def __init__(self, path: fs.Path, version: str | None = None) -> None:
        super().__init__()
        self._store = store_of(path, TRANSFORM)
        self._version = version

    @as_tensorflow_errors()
    def expand(self, pvalue: Any) -> Any:
        directory = self._store.path
        has_raw_schema = fs.is_file(f"{directory}/{layout.RAW_SCHEMA}")
        # Like stock code, it takes a directory with a schema alone: the model may be yet to come.
        has_schema = fs.is_file(f"{directory}/{layout.SCHEMA}")
        if self._version or not has_schema or fs.is_file(f"{directory}/{layout.MODEL}") or self._store.version_ids():
            info = transform_info(directory, self._version)
            if info.version:  # on a local disk, no pruning takes it while the pipeline lives
                self._lease = self._store.open_leased(info.version)[1]
            directory, has_raw_schema = info.directory, layout.RAW_SCHEMA in info.files
        with tempfile.TemporaryDirectory() as copy:  # stock code cannot read every file system
            folder = f"{directory}/{TRANSFORMED_METADATA_DIR}"
            fs.copy_files(folder, copy, fs.list_files(folder))
            metadata = metadata_io.read_metadata(copy)
        # Carried along for WriteTransformFn, on an object that still equals what stock code returns.
        metadata.asset_map = layout.read_asset_map(directory)
        if has_raw_schema:
            metadata.raw_schema_text = fs.read(f"{directory}/{layout.RAW_SCHEMA}").decode()
        return pvalue.pipeline | "Path" >> beam.Create([f"{directory}/{TRANSFORM_FN_DIR}"]), metadata
