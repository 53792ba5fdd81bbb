import json
import os
import signal
import subprocess
import sys

import pytest

from tests.runner.project import COMMAND, Project, eventually
from tests.support.collector import serving

# The transport is chosen in code, the session id never changes, and the resource ignores the environment.
SDK_AGENT = """
from opentelemetry.exporter.otlp.proto.{transport}.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider(resource=Resource({{"service.name": "shop"}}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("agent").start_span("chat", attributes={attributes}).end()
"""
CHAT = {"gen_ai.operation.name": "chat", "session.id": "fixed"}


@pytest.fixture
def project(repository, tmp_path):
    return Project(repository, tmp_path / "journal")


def stored_refs(cli, cwd):
    return [
        row["ref"]
        for row in json.loads(cli("sql", "select ref from runs", "--format", "json", cwd=cwd).stdout)
    ]


@pytest.mark.parametrize("transport", ["http", "grpc"])
def test_an_unmodified_exporter_is_captured_once_for_each_invocation(cli, repository, transport):
    commit = repository.commit({"agent.py": SDK_AGENT.format(transport=transport, attributes=CHAT)})
    for _ in range(2):
        result = cli("exec", "--", "python", "agent.py", cwd=repository.path)
        assert f"Captured 1 run of 1 task at {commit}" in result.stderr
    assert stored_refs(cli, repository.path) == [commit, commit]


def test_it_says_what_was_captured_and_passes_on_output_and_status(cli, project):
    project.commit(
        "head", tasks={"refund": [True, False], "search": [True]}, cost=0.25, code="print('hello')"
    )
    result = cli("exec", "--runs", 3, *COMMAND, cwd=project.path, env=project.env)
    assert (result.returncode, result.stdout) == (1, "hello\n" * 3)
    assert "6 runs of 2 tasks" in result.stderr
    assert "6 model requests, 6 tool calls, 660 tokens, $1.50, 5 of 6 passed" in result.stderr


def test_the_ref_is_the_flag_then_the_users_attribute_then_the_dirty_tree(cli, project):
    project.commit("head", tasks={"refund": [True]})
    project.repository.write({"new.txt": ""})
    own = project.env | {"OTEL_RESOURCE_ATTRIBUTES": "agentdiff.ref=own"}
    cli("exec", *COMMAND, cwd=project.path, env=project.env)
    cli("exec", *COMMAND, cwd=project.path, env=own)
    cli("exec", "--ref", "flag", *COMMAND, cwd=project.path, env=own)
    assert sorted(ref.partition("-")[0] for ref in stored_refs(cli, project.path)) == ["dirty", "flag", "own"]


def test_an_agent_that_sets_its_own_ref_is_still_found(cli, project):
    project.commit("head", code="TAGS['agentdiff.ref'] = 'v2'")
    assert "2 runs of 2 tasks at v2" in cli("exec", *COMMAND, cwd=project.path, env=project.env).stderr


def test_a_running_collector_is_used(cli, project, monkeypatch):
    project.commit("head")
    monkeypatch.setattr("agentdiff.runner.process.collecting.running_collector", None)
    with serving(project.path / ".agentdiff"):
        assert "Captured 2 runs" in cli("exec", *COMMAND, cwd=project.path, env=project.env).stderr


def test_a_command_that_exports_nothing_is_told_how_to(cli):
    result = cli("exec", "--", "true")
    assert result.returncode == 0
    assert "Captured no spans" in result.stderr
    assert "OTEL_EXPORTER_OTLP_ENDPOINT" in result.stderr


def test_spans_that_are_no_run_point_to_doctor(cli):
    result = cli("exec", "--", "python", "-c", SDK_AGENT.format(transport="http", attributes={}))
    assert "Captured 1 record but no runs" in result.stderr


def test_a_command_that_does_not_exist_is_named(cli):
    result = cli("exec", "--", "pyhton")
    assert result.returncode == 2
    assert "cannot run 'pyhton'" in result.stderr


def test_termination_ends_the_command_and_keeps_its_runs(cli, project):
    project.commit("head", code="if number: time.sleep(600)")
    command = [sys.executable, "-m", "agentdiff", "exec", "--runs", "5", *COMMAND]
    process = subprocess.Popen(command, cwd=project.path, env=os.environ | project.env)
    eventually(lambda: len(project.passes) == 2)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 130
    assert len(stored_refs(cli, project.path)) == 2
