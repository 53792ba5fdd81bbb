"""Instrumented agents whose libraries read other variables, or the same ones differently."""

import json
import subprocess
import sys

import pytest

from agentdiff.runner.process.environment import child_environment
from tests.support.frameworks import QUIET, python_with
from tests.support.model import scripted_model

SWITCH = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
ASK = """import openai
openai.OpenAI().chat.completions.create(model="gpt-4o", messages=[{"role": "user", "content": "Hi"}])"""
GENAI = "opentelemetry-instrumentation-genai-openai"
PHOENIX = ("arize-phoenix-otel", "openinference-instrumentation-openai")


@pytest.mark.parametrize(
    ("packages", "given", "expected"),
    [
        ([], {}, "true http/protobuf"),
        (["util_genai-0.4b0"], {}, "true http/protobuf"),
        (["util_genai-1.3b0", "exporter_otlp_proto_grpc-1.40.0"], {}, "SPAN_ONLY grpc"),
        (["util_genai-1.3b0"], {SWITCH: "false"}, "false http/protobuf"),
        (["exporter_otlp_proto_grpc-1.40.0", "exporter_otlp_proto_http-1.40.0"], {}, "true http/protobuf"),
    ],
)
def test_the_variables_fit_the_installed_packages(tmp_path, packages, given, expected):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    [folder] = tmp_path.glob("lib/*/site-packages")
    for name in packages:
        (folder / f"opentelemetry_{name}.dist-info").mkdir()
    (folder / "sitecustomize.py").write_text("print('own', end=' ')")
    env = child_environment("http://127.0.0.1:1", ref="a", repeat="1", inherited=given)
    script = f"import os; print(os.environ['{SWITCH}'], os.environ['OTEL_EXPORTER_OTLP_TRACES_PROTOCOL'])"
    assert (
        subprocess.check_output([tmp_path / "bin/python", "-c", script], env=env, text=True)
        == f"own {expected}\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("packages", "launcher", "setup"),
    [
        (
            ("opentelemetry-distro", "opentelemetry-exporter-otlp-proto-grpc", GENAI),
            "opentelemetry-instrument",
            "",
        ),
        (PHOENIX, "", "from phoenix.otel import register; register(auto_instrument=True)"),
        (
            PHOENIX,
            "",
            "from phoenix.otel import register; register(auto_instrument=True, protocol='http/protobuf')",
        ),
        (("traceloop-sdk", "httpx", "requests"), "", "from traceloop.sdk import Traceloop; Traceloop.init()"),
    ],
    ids=["gRPC only, util-genai", "phoenix", "phoenix over HTTP", "traceloop"],
)
def test_real_instrumentation_arrives_with_content(cli, tmp_path, packages, launcher, setup):
    python = python_with(["openai", *packages], tmp_path)
    (tmp_path / "otel.yaml").write_text('file_format: "1.0"\n')
    env = {"OTEL_CONFIG_FILE": tmp_path / "otel.yaml", "TRACELOOP_TELEMETRY": "false"}
    command = [*([python.with_name(launcher)] if launcher else []), python, "-c", f"{setup}\n{ASK}"]
    with scripted_model(lambda request: "Hello") as model:
        done = cli(
            "exec", "--ref", "a", "--capture", "otlp", "--", *command, env=QUIET | model.environment | env
        )
    query = "select ref, task, llm_calls, input_tokens from runs"
    rows = [tuple(row.values()) for row in json.loads(cli("sql", query, "--format", "json").stdout or "[]")]
    assert rows == [("a", "Hi", 1, model.served[0].input_tokens)], done.stderr
    assert "does not get your OTEL_CONFIG_FILE" in done.stderr
