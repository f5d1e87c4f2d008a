"""Both directions of the protocol, with real TFX on the other side."""

import base64
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tfparcel import executor
from tfparcel.executor.placeholders import beam_args_of
from tfparcel.executor.proto import orchestration_pb2

RUN_TFX_BINARY = "from absl import app; from tfx.orchestration.python_execution_binary import entrypoint as e; "
RUN_TFX_BINARY += "app.run(e.main)"


@pytest.fixture(scope="module")
def tfx(ask_tfx, tmp_path_factory):
    root = tmp_path_factory.mktemp("tfx")
    return SimpleNamespace(root=root, result=root / "system" / "result.pb", **ask_tfx("make_flags", root))


@pytest.fixture(scope="module")
def tfx_class(tfx):
    """TFX's and ML Metadata's own message classes, by name."""
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(base64.b64decode(tfx.definitions)).file:
        pool.Add(file)
    return lambda name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def as_text(properties):
    """JSON tells True from 1 and 2.0 from 2, which == does not."""
    from steps import plain

    return json.dumps(properties, default=plain, sort_keys=True)


@pytest.mark.parametrize(
    "name",
    [
        "ExecutionInvocation",
        "ExecutorOutput",
        "DriverOutput",
        "MLMDConnectionConfig",
        "executable_spec.BeamExecutableSpec",
    ],
)
def test_every_field_has_the_number_name_and_type_that_tfx_gives_it(tfx_class, name):
    def facts(field):
        field.containing_type.CopyToProto(message := descriptor_pb2.DescriptorProto())  # as every protobuf can
        return field.name, field.type, message.field[field.index].label

    def choices(field):
        return {(value.name, value.number) for value in field.enum_type.values} if field.enum_type else set()

    ours = getattr(orchestration_pb2, name.rpartition(".")[2]).DESCRIPTOR
    pending, seen = [(ours, tfx_class(f"tfx.orchestration.{name}").DESCRIPTOR)], set()
    while pending:
        ours, theirs = pair = pending.pop()
        seen.add(pair)
        if ours.file.package == "google.protobuf":  # whose fields depend on the protobuf that is installed
            assert ours.full_name == theirs.full_name
            continue
        for field in ours.fields:
            other = theirs.fields_by_number[field.number]
            assert facts(field) == facts(other), field.full_name
            assert choices(field) <= choices(other), field.full_name
            if field.message_type and (field.message_type, other.message_type) not in seen:
                pending.append((field.message_type, other.message_type))


def test_tfxs_execution_info_is_read_with_the_types_that_it_had(tfx):
    info = executor.deserialize_execution_info(tfx.info)
    assert as_text(info.exec_properties) == as_text(tfx.properties)
    assert (info.execution_id, info.pipeline_run_id, info.pipeline_info.id) == (42, "run-1", "demo")
    assert info.execution_output_uri == str(tfx.result)
    assert [(item.id, item.span) for item in info.input_dict["examples"]] == [(1, 1), (2, 2)]
    assert info.input_dict["base_model"] == []
    assert info == executor.deserialize_execution_info(tfx.info)
    assert info.input_dict["count"][0].value == 7


def test_tfxs_execution_info_is_written_back_whole(tfx, tfx_class):
    invocation = tfx_class("tfx.orchestration.ExecutionInvocation")
    again = executor.serialize_execution_info(executor.deserialize_execution_info(tfx.info))
    written = invocation.FromString(base64.b64decode(again))
    assert written == invocation.FromString(base64.b64decode(tfx.info))
    assert written.pipeline_node.execution_options.max_execution_retries == 3  # a field that we do not declare


def test_tfxs_configs_are_read(tfx):
    assert executor.deserialize_mlmd_connection_config(tfx.database) == executor.ConnectionConfig(
        sqlite={"filename_uri": "m.db"}
    )
    assert executor.deserialize_mlmd_connection_config(tfx.client) == executor.MetadataStoreClientConfig(
        host="localhost", port=8080
    )


def test_tfxs_own_messages_are_accepted(tfx, tfx_class):
    spec = tfx_class("tfx.orchestration.executable_spec.BeamExecutableSpec").FromString(base64.b64decode(tfx.beam_spec))
    assert executor.serialize_executable_spec(spec) == tfx.beam_spec
    assert executor.serialize_executable_spec(spec.python_executor_spec) == tfx.spec
    config = tfx_class("ml_metadata.ConnectionConfig")(sqlite={"filename_uri": "m.db"})
    assert executor.serialize_mlmd_connection_config(config) == tfx.database
    client = tfx_class("ml_metadata.MetadataStoreClientConfig")(host="localhost", port=8080)
    assert executor.serialize_mlmd_connection_config(client) == tfx.client

    invocation = tfx_class("tfx.orchestration.ExecutionInvocation").FromString(base64.b64decode(tfx.info))
    expected = executor.deserialize_execution_info(tfx.info)
    for given in (invocation, SimpleNamespace(to_proto=lambda: invocation)):
        read = executor.deserialize_execution_info(executor.serialize_execution_info(given))
        assert (read.input_dict, read.tmp_dir) == (expected.input_dict, expected.tmp_dir)
        assert any(arg.startswith("--tfx_beam_") for arg in executor.command_line(given, spec))

    model = invocation.output_dict["model"].elements[0].artifact
    info = executor.ExecutionInfo(
        output_dict={"model": [SimpleNamespace(mlmd_artifact=model.artifact, artifact_type=model.type)]}
    )
    assert executor.ExecutionInfo.from_proto(info.to_proto()).output_dict == expected.output_dict


def test_beam_arguments_resolve_as_in_tfx(tfx):
    spec = executor.deserialize_executable_spec(tfx.beam_spec, with_beam=True)
    assert beam_args_of(spec, executor.deserialize_execution_info(tfx.info)) == tfx.beam_args
    assert "--steps=100" in tfx.beam_args


def test_tfxs_flags_run_our_binary_and_tfx_reads_the_result(tfx, ask_tfx):
    flags = [f"--tfx_execution_info_b64={tfx.info}", "--tfx_beam_executable_spec_b64", tfx.beam_spec, "--beta=2"]
    subprocess.run([Path(sys.executable).with_name("tfparcel"), "execute", *flags], check=True)
    result = ask_tfx("read_result", tfx.result, "executor")

    [model] = result["output_artifacts"]["model"]["artifacts"]
    assert model["uri"] == f"{tfx.root}/out/model"
    assert model["custom_properties"]["scores"] == {"struct_value": {"auc": [0.5]}}
    seen = json.loads(model["custom_properties"]["seen"]["string_value"])
    assert as_text(seen["properties"]) == as_text(tfx.properties)
    assert seen["inputs"]["examples"] == [["Examples", f"{tfx.root}/in/{span}", 100 * span] for span in (1, 2)]
    assert (seen["beam_args"], seen["extra_flags"]) == (tfx.beam_args, ["--alpha=1", "--beta=2"])
    assert (seen["tmp"], seen["node"]) == (f"{tfx.root}/scratch/42/", "Trainer")
    assert result["execution_properties"].keys() == tfx.properties.keys()
    assert result["execution_properties"]["on"] == {"bool_value": True}


def test_tfxs_flags_run_a_driver(tfx, ask_tfx, run_cli):
    done = run_cli(
        "execute",
        f"--tfx_execution_info_b64={tfx.info}",
        f"--tfx_python_class_executable_spec_b64={tfx.driver_spec}",
        f"--tfx_mlmd_connection_config_b64={tfx.database}",
    )
    assert done.exit_code == 0, done.output
    assert ask_tfx("read_result", tfx.result, "driver") == {
        "exec_properties": {"database": {"string_value": "m.db"}},
        "output_artifacts": {"model": {"artifacts": [{"uri": f"{tfx.root}/out/model/42"}]}},
    }


@pytest.fixture
def run_tfx_binary(tfx_python):
    def run(info, class_path, config=None):
        result = Path(info.execution_output_uri)
        result.parent.mkdir(parents=True)
        spec = executor.PythonClassExecutableSpec(class_path=class_path)
        command = executor.command_line(info, spec, config, program=[tfx_python, "-c", RUN_TFX_BINARY])
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return result.read_bytes()

    return run


def test_our_flag_file_runs_tfxs_binary(tfx, info, run_tfx_binary):
    from_tfx = executor.deserialize_execution_info(tfx.info)
    # TFX cannot read the mixed lists and dicts that it writes itself, but it reads ours.
    mixed = {"mixed": {"name": "x", "sizes": [1, [2]], "none": None}, "long": "x" * 100_000}
    info.exec_properties = from_tfx.exec_properties | mixed

    result = executor.ExecutorOutput.FromString(run_tfx_binary(info, "steps.Report"))
    seen = json.loads(result.output_artifacts["model"].artifacts[0].custom_properties["seen"].string_value)
    assert as_text(seen["properties"]) == as_text(tfx.properties | mixed)
    assert seen["splits"] == ['["train"]']
    assert seen["tmp"] == f"{info.tmp_dir}/42/"


def test_our_flags_run_a_driver_in_tfxs_binary(info, run_tfx_binary):
    config = executor.ConnectionConfig(sqlite={"filename_uri": "m.db"})
    result = executor.DriverOutput.FromString(run_tfx_binary(info, "steps.Driver", config))
    assert result.exec_properties["database"].string_value == "m.db"
    assert result.output_artifacts["model"].artifacts[0].uri == f"{info.output_dict['model'][0].uri}/42"
