"""The steps of action.yml, run by bash as a runner would run them, against the local API."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from tests.app.github.api import REPOSITORY, TOKEN
from tests.app.github.remote import serving_remotes
from tests.runner.project import Project
from tests.support.places import ROOT, program
from tests.support.repository import Repository

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = ACTION["runs"]["steps"]


@dataclass
class Outcome:
    status: int
    log: str
    outputs: dict
    summary: str


@pytest.fixture
def project(repository, tmp_path):
    return Project(repository, tmp_path / "journal")


@pytest.fixture
def action(project, api, tmp_path):
    temp = tmp_path / "runner"
    (temp / "agentdiff/bin").mkdir(parents=True)
    # With this in place the install step has nothing to do.
    (temp / "agentdiff/bin/agentdiff").symlink_to(Path(sys.executable).with_name("agentdiff"))

    def run(inputs=None, *, event="pull_request", origin=REPOSITORY, payload=None, env=None):
        base, head = (project.repository.git("rev-parse", ref) for ref in ("main", "change"))
        pull = {
            "number": 7,
            "base": {"sha": base},
            "head": {"sha": head, "repo": origin and {"full_name": origin}},
        }
        (temp / "event").write_text(
            json.dumps(payload or ({} if event == "push" else {"pull_request": pull}))
        )
        (temp / "summary").write_text("")
        defaults = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()}
        # An interpreter without agentdiff or its dependencies, as on a runner.
        given = {
            "github-token": TOKEN,
            "python": os.path.realpath(sys.executable),
            "command": "python -S agent.py",
        }
        values = {f"inputs.{name}": value for name, value in (defaults | given | (inputs or {})).items()}
        job = (
            os.environ
            | project.env
            | {
                "GITHUB_ACTION_PATH": str(ROOT),
                "GITHUB_API_URL": api.url,
                "GITHUB_EVENT_NAME": event,
                "GITHUB_EVENT_PATH": str(temp / "event"),
                "GITHUB_OUTPUT": str(temp / "output"),
                "GITHUB_REPOSITORY": REPOSITORY,
                "GITHUB_STEP_SUMMARY": str(temp / "summary"),
                "GITHUB_WORKSPACE": str(project.path),
                "RUNNER_TEMP": str(temp),
                "GITHUB_TOKEN": TOKEN,
                "CLONE_ADDRESS": f"https://x:{TOKEN}@example.invalid",
            }
            | (env or {})
        )

        def evaluate(text):
            return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: values.get(found[1], ""), text)

        status, log, checked = 0, "", False
        for step in STEPS:
            if status and not ("if" in step and checked):
                continue
            (temp / "output").write_text("")
            variables = job | {name: evaluate(text) for name, text in step["env"].items()}
            shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(shell, cwd=project.path, env=variables, capture_output=True, text=True)
            status, log = status or done.returncode, log + done.stdout + done.stderr
            checked |= not status
            for name, _, value in (
                line.partition("=") for line in (temp / "output").read_text().splitlines()
            ):
                values[f"steps.{step['id']}.outputs.{name}"] = value
        outputs = {name: evaluate(spec["value"]) for name, spec in ACTION["outputs"].items()}
        return Outcome(status, log, outputs, (temp / "summary").read_text())

    return run


def test_every_push_updates_one_comment_and_the_gate_decides_the_job(project, api, action):
    project.branch(folder="app", head={"tasks": {"refund": [False], "search": [True]}})
    red = action({"working-directory": "app"})
    assert (red.status, red.outputs["verdict"], red.outputs["exit-code"]) == (1, "red", "1"), red.log
    assert red.summary.strip() == Path(red.outputs["report-md"]).read_text().strip()
    assert red.summary.strip() in api.comments[0]["body"]
    assert Path(red.outputs["report-html"]).exists()

    project.commit("head", folder="app", code="raise OSError")
    broken = action({"working-directory": "app"})
    assert (broken.status, broken.outputs["verdict"]) == (3, "")
    [comment] = api.comments
    assert "could not be made" in comment["body"]
    assert broken.outputs["comment-url"] == comment["html_url"]

    for entry in project.passes:
        assert TOKEN not in json.dumps(entry["env"])
        assert "GITHUB_OUTPUT" not in entry["env"]


@pytest.mark.slow
def test_another_comparison_has_its_own_comment_and_a_read_only_token_only_warns(project, api, action):
    project.branch()
    project.repository.git("switch", "main")
    project.commit("later on main")
    quick = {"runs": "1", "fail-on": "never"}
    assert action(quick).status == action(quick | {"evals": "refund"}).status == 0
    assert len(api.comments) == 2
    assert set(project.order) == {"base", "head"}

    api.refusals = {"PATCH": [(403, {}, "Resource not accessible by integration")]}
    outcome = action(quick)
    assert (outcome.status, bool(outcome.summary)) == (0, True)
    assert "::warning" in outcome.log


@pytest.mark.parametrize(
    ("job", "setting", "said"),
    [
        ({"origin": "stranger/shop"}, None, "fork"),
        ({"origin": None}, None, "fork"),
        ({"event": "pull_request_target"}, None, "pull_request_target"),
        ({"event": "issue_comment", "payload": {"issue": {"pull_request": {}}}}, None, "issue_comment"),
        ({"event": "invented_next_year"}, None, "invented_next_year"),
        ({"event": "pull_request_review", "origin": "stranger/shop"}, None, "fork"),
        (
            {"event": "workflow_run", "payload": {"workflow_run": {"event": "issue_comment"}}},
            None,
            "issue_comment",
        ),
        ({"event": "push"}, None, "Set the input 'base'"),
        ({}, ("http.https://github.com/.extraheader", "AUTHORIZATION: basic eA=="), "persist-credentials"),
        ({}, ("includeIf.gitdir:/w/.git.path", "/t/git-credentials-1.config"), "persist-credentials"),
        ({}, ("core.sshCommand", 'ssh -i "$RUNNER_TEMP/key"'), "persist-credentials"),
        ({}, ("remote.origin.url", "https://x:y@example.invalid/shop"), "persist-credentials"),
    ],
)
def test_an_unsafe_job_is_refused_before_any_code_runs(project, api, action, job, setting, said):
    project.branch()
    if setting:
        project.repository.git("config", *setting)
    outcome = action(**job)
    assert (outcome.status, project.passes, api.requests) == (2, [], [])
    assert re.search(f"^::error.*{said}", outcome.log, re.MULTILINE)


@pytest.mark.slow
def test_the_action_installs_agentdiff_from_its_own_source(project, action, tmp_path):
    project.branch()
    (tmp_path / "runner/agentdiff/bin/agentdiff").unlink()
    outcome = action()
    assert (outcome.status, outcome.outputs["verdict"]) == (0, "green"), outcome.log


def test_actionlint_accepts_the_action_its_scripts_and_the_documented_workflows(repository):
    documented = re.findall(r"```yaml\n(name:.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    workflows = [re.sub(r"uses: \S+/agentdiff@\S+", "uses: ./action", text) for text in documented]
    assert workflows
    # actionlint reads only an action's metadata, so its steps are given to it as a reusable workflow as well.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    steps = {
        "on": {"workflow_call": {"inputs": inputs}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": STEPS}},
    }
    repository.write(
        {f".github/workflows/{n}.yml": text for n, text in enumerate([*workflows, yaml.dump(steps)])}
    )
    repository.write({"action/action.yml": (ROOT / "action.yml").read_text()})
    command = [program("actionlint"), "-shellcheck", program("shellcheck")]
    done = subprocess.run(command, cwd=repository.path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize("kind", ["submodules", "sparse", pytest.param("lfs", marks=pytest.mark.slow)])
def test_a_private_repository_needs_no_credentials_once_the_agent_runs(project, action, tmp_path, kind):
    """Base's prompt is not in the job's clone, as after actions/checkout, and the server wants the token."""
    if kind == "lfs" and not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    git, prompts = project.repository.git, Repository(tmp_path / "prompts")
    check = "assert open('prompts/system.txt').read() == PLAN['name']"
    with serving_remotes(tmp_path, TOKEN) as server:
        if kind == "lfs":
            git("lfs", "install", "--local", "--skip-repo")
            git("lfs", "track", "prompts/*")
        for name in ("base", "head"):
            if kind == "submodules":
                commit = prompts.commit({"system.txt": name})
                (project.path / "prompts").mkdir(exist_ok=True)
                git("update-index", "--add", "--cacheinfo", f"160000,{commit},prompts")
                files = {
                    ".gitmodules": f'[submodule "prompts"]\npath = prompts\nurl = {server.url}/prompts/.git\n'
                }
            else:
                files = {"prompts/system.txt": name, "elsewhere/notes.txt": name}
            project.commit(name, files, code=check)
            git("switch", "--quiet", "--force-create", "change")
        project.path.rename(tmp_path / "origin")
        project.path.mkdir()
        git("init", "--quiet")
        git("remote", "add", "origin", f"{server.url}/origin/.git")
        fetch = ("fetch", "--update-head-ok", *(["--filter=blob:none"] if kind == "sparse" else []))
        git(*server.login, *fetch, "origin", "+refs/heads/*:refs/heads/*")
        if kind == "sparse":
            git(*server.login, "sparse-checkout", "set", "prompts")
        if kind == "lfs":
            git("lfs", "install", "--local", "--skip-repo")
        git(*server.login, "checkout", "--force", "change")
        git(*server.login, "submodule", "update", "--init", "--depth=1")
        outcome = action({"runs": "1"}, env={"GITHUB_SERVER_URL": server.url})
    assert (outcome.status, project.order) == (0, ["base", "head"]), outcome.log
    assert server.secret not in (project.path / ".git/config").read_text() + json.dumps(project.passes)
