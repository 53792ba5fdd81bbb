"""Each harness, the real package, under `agentdiff run`: unchanged it is green, and a planted bug is red."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentdiff.runs.scan import Reader
from tests.support.places import ROOT, TOOLS, program

EXAMPLES = ROOT / "examples/harnesses"


def node_packages(name, repository):
    """Link the example's packages, which are installed once and kept. Gives the variables it needs."""
    node, manifest = Path(program("node")), (EXAMPLES / name / "package.json").read_text()
    env = {"PATH": os.pathsep.join([str(node.parent), os.environ["PATH"]])}
    folder = TOOLS / "harnesses" / name
    stamp = folder / "installed"
    if not (stamp.exists() and stamp.read_text() == manifest):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_text(manifest)
        install = ["npm", "install", "--no-audit", "--no-fund", "--no-update-notifier", "--no-package-lock"]
        if name == "promptfoo":
            # Its optional packages are the SDKs of every provider. Only SQLite's binding is needed.
            machine = "x64" if platform.machine() == "x86_64" else "arm64"
            target = f"darwin-{machine}" if sys.platform == "darwin" else f"linux-{machine}-gnu"
            install += ["--omit=optional", f"@libsql/{target}@0.5.29"]
        subprocess.run(install, cwd=folder, env=os.environ | env, check=True)
        stamp.write_text(manifest)
    (repository.path / "node_modules").symlink_to(folder / "node_modules")
    offline = f"--require {json.dumps(str(Path(__file__).with_name('offline.cjs')))}"
    return env | {"NODE_OPTIONS": offline, "PROMPTFOO_CONFIG_DIR": repository.path.parent / "promptfoo"}


@pytest.fixture
def compare(cli, repository, tmp_path):
    """Compare an example with a harmless commit, then with a wrong amount. Gives the base's runs."""

    def run(name, agent, *command, env=None):
        shutil.copytree(EXAMPLES / name, repository.path, dirs_exist_ok=True)
        base = repository.commit()
        source = (repository.path / agent).read_text()
        report = tmp_path / "report.json"
        flags = ["--base", base, "--cache", "--report-json", report, "--show-values"]
        # A loaded machine can double the time that a scripted agent takes.
        flags += ["--max-duration-increase-pct", "100000"]
        for files, verdict, status in (
            ({"NOTES.md": "\n"}, "green", 0),
            ({agent: source.replace("49.99", "499.99")}, "red", 1),
        ):
            repository.commit(files)
            done = cli("run", *flags, *(["--", *command] if command else []), cwd=repository.path, env=env)
            assert done.returncode == status, done.stdout + done.stderr
            assert json.loads(report.read_text())["verdict"] == verdict, done.stdout
        assert "49.99" in done.stdout and "499.99" in done.stdout
        runs = Reader(repository.path / ".agentdiff").runs(base)
        assert len(runs) == 6
        return {run.task: run for run in runs}

    return run


def test_a_suite(compare):
    runs = compare("suite", "agent.py")
    assert {task: (run.passed, run.input_tokens) for task, run in runs.items()} == {
        "refund": (True, 200),
        "greeting": (True, 400),
    }


@pytest.mark.slow
def test_pydantic_evals(compare):
    runs = compare("pydantic-evals", "agent.py", "python", "evals.py")
    assert {task: (run.passed, run.input_tokens) for task, run in runs.items()} == {
        "refund": (True, 200),
        "greeting": (True, 100),
    }
    assert runs["refund"].scores["politeness"] == 0.9


@pytest.mark.slow
def test_promptfoo(compare, repository):
    runs = compare("promptfoo", "agent.js", env=node_packages("promptfoo", repository))
    assert {task: (run.passed, run.input_tokens) for task, run in runs.items()} == {
        "refund": (True, 200),
        "greeting": (True, 100),
    }
    assert runs["refund"].scores["politeness"] == 0.9


@pytest.mark.slow
def test_eve(compare, repository):
    runs = compare("eve", "agent/agent.ts", env=node_packages("eve", repository))
    assert {task: (run.passed, run.input_tokens) for task, run in runs.items()} == {
        "billing/refund": (True, 530),
        "greeting": (True, 200),
    }
    refund = runs["billing/refund"]
    assert (refund.scores["right-amount"], refund.scores["politeness"]) == (1, 0.9)
    assert [step.skill for step in refund.steps if step.skill] == ["refund-policy"]
    assert [step.name for step in refund.steps if step.kind == "agent"] == ["auditor"]


@pytest.mark.slow
def test_promptfoo_measures_bases_prompt_with_heads_tests_and_runs_only_those_selected(cli, repository):
    def config(prompt, expected):
        tests = [
            {"description": name, "assert": [{"type": "contains", "value": expected}]}
            for name in ("refund", "other")
        ]
        return {
            "promptfooconfig.yaml": json.dumps({"prompts": [prompt], "providers": ["echo"], "tests": tests})
        }

    env = node_packages("promptfoo", repository)
    repository.commit(config("refunded in full", "refunded"))
    repository.commit(config("refused", "in full"))
    done = cli("run", "--base", "HEAD~1", "--evals", "refund", "--json", cwd=repository.path, env=env)
    assert (done.returncode, json.loads(done.stdout)["evaluator"]) == (1, "head"), done.stderr
    assert {
        run.task for run in Reader(repository.path / ".agentdiff").runs(repository.git("rev-parse", "HEAD"))
    } == {"refund"}
