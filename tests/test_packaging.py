"""What a user installs works away from the checkout, with the default dependencies alone."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest

import agentdiff
from tests.support.places import ROOT, program
from tests.support.repository import Repository

PROJECT = ["pyproject.toml", "README.md", "LICENSE", ".gitignore", "src", "collector"]


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_demo_and_writes_every_report(tmp_path, source):
    uv, clone = program("uv"), Repository(tmp_path / "clone")
    for name in PROJECT:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone.path / name)
    clone.commit()
    requirement = f"git+{clone.path.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, cwd=clone.path)
        [requirement] = tmp_path.glob("*.whl")
    run(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    run(
        uv,
        "pip",
        "install",
        "--python",
        "env",
        "--constraint",
        ROOT / "requirements.lock",
        requirement,
        cwd=tmp_path,
    )
    shutil.rmtree(clone.path)

    printed = run("env/bin/agentdiff", "demo", "--report-html", "r.html", "--report-md", "r.md", cwd=tmp_path)

    assert "issue_refund args drifted: amount: 49.99 -> 499.99" in printed
    assert all(
        "issue_refund" in (tmp_path / name).read_text().replace("\\", "") for name in ("r.html", "r.md")
    )


def test_the_lock_file_pins_every_dependency_and_names_no_index():
    lock = (ROOT / "requirements.lock").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    assert "://" not in lock
    assert [need for need in project["dependencies"] if f"\n{need.split('>')[0]}==" not in lock] == []


def test_every_export_resolves_and_none_is_also_a_submodule():
    package = ROOT / "src" / "agentdiff"

    assert all(callable(getattr(agentdiff, name)) for name in agentdiff.__all__)
    assert {path.stem for path in package.iterdir()} & set(agentdiff.__all__) == set()


def test_the_projects_workflows_pass_actionlint():
    assert run(program("actionlint"), *(ROOT / ".github" / "workflows").glob("*.yml"), cwd=ROOT) == ""
