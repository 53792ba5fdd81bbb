"""The files in deploy/, against the real command line, and against their own tools where installed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from agentdiff.app.cli.commands import build
from agentdiff.app.cli.settings import apply_settings
from agentdiff.project.config.file import ConfigFile
from agentdiff_collector.access import Access
from tests.support.places import ROOT

DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = [
    document
    for name in yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["resources"]
    for document in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
]
CONTAINERS = [m["spec"]["template"]["spec"]["containers"][0] for m in MANIFESTS if m["kind"] == "Deployment"]
UNIT = (DEPLOY / "systemd/agentdiff.service").read_text()


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"{tool} is not installed")


def output(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("container", CONTAINERS, ids=lambda container: container["name"])
def test_each_container_exposes_and_probes_the_ports_that_its_command_opens(container):
    name, *flags = container["args"]
    settings = build([name]).commands[name].make_context(name, flags).params
    opened = {settings[key] for key in ("port", "grpc_port", "http_port") if key in settings}
    assert {port["containerPort"] for port in container["ports"]} == opened
    service = COMPOSE[container["name"]]
    assert service["command"] == container["args"]
    assert {int(port.rpartition(":")[2]) for port in service["ports"]} == opened
    assert f":{settings.get('http_port') or settings['port']}/healthz" in service["healthcheck"]["test"][-1]


def test_every_variable_that_the_files_set_is_a_setting():
    program = build(["serve"])
    apply_settings(program, ConfigFile())
    texts = [path.read_text() for path in DEPLOY.rglob("*") if path.is_file() and "otel" not in path.name]
    used = {name for text in texts for name in re.findall(r"AGENTDIFF_[A-Z_]+", text)}
    assert {"AGENTDIFF_STORE"} < used <= {option.envvar for option in program.commands["serve"].params}


def test_the_fan_out_configuration_sends_spans_and_logs_with_the_token():
    config = yaml.safe_load((DEPLOY / "otel-collector.yaml").read_text())
    pipelines = config["service"]["pipelines"]
    for pipeline in pipelines.values():
        assert all(name in config[kind] for kind, names in pipeline.items() for name in names)
    fed = {name for name, pipeline in pipelines.items() if "otlp_http/agentdiff" in pipeline["exporters"]}
    assert {name.partition("/")[0] for name in fed} == {"traces", "logs"}
    exporter = config["exporters"]["otlp_http/agentdiff"]
    headers = {
        key: value.replace("${env:AGENTDIFF_TOKEN}", "t") for key, value in exporter["headers"].items()
    }
    assert Access(tokens=("t",)).refusal(headers) is None


@needs("systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    installed = str(Path(sys.executable).with_name("agentdiff"))
    (tmp_path / "agentdiff.service").write_text(UNIT.replace("/opt/agentdiff/bin/agentdiff", installed))
    assert output("systemd-analyze", "verify", tmp_path / "agentdiff.service") == ""


@needs("docker-compose")
def test_compose_accepts_the_file():
    command = ("docker-compose", "--file", DEPLOY / "compose.yaml", "config", "--format", "json")
    services = json.loads(output(*command, AGENTDIFF_TOKEN="t", OBJECT_STORE_SECRET="s"))["services"]
    assert services["web"]["environment"]["AGENTDIFF_TOKEN"] == "t"
    assert {port["host_ip"] for each in services.values() for port in each.get("ports", ())} == {"127.0.0.1"}


@needs("kubectl")
def test_kustomize_builds_the_manifests():
    built = list(yaml.safe_load_all(output("kubectl", "kustomize", DEPLOY / "kubernetes")))
    (settings,) = [each["metadata"]["name"] for each in built if each["kind"] == "ConfigMap"]
    pods = [each["spec"]["template"]["spec"] for each in built if each["kind"] == "Deployment"]
    assert [pod["containers"][0]["envFrom"][0]["configMapRef"]["name"] for pod in pods] == [settings] * 2
