"""Real installers, on packages that the repository carries, so that no registry is needed."""

import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.places import program

VERSIONS = {"base": "1.0.0", "head": "2.0.0"}
IN_PYTHON = ("--", "python", "agent.py")
PYPROJECT = """
[project]
name = "app"
version = "0"
requires-python = ">=3.11"
dependencies = ["sdk"]
[tool.uv.sources]
sdk = {{ path = "{file}" }}
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
sdk = {{ path = "{file}" }}
"""


def wheel(folder, version):
    name, info = f"sdk-{version}-py3-none-any.whl", f"sdk-{version}.dist-info"
    with zipfile.ZipFile(folder / name, "w") as archive:
        archive.writestr("sdk.py", f"VERSION = {version!r}")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: sdk\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", f"sdk.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n")
    return name


def tarball(folder, version):
    manifest = json.dumps({"name": "sdk", "version": version}).encode()
    entry = tarfile.TarInfo("package/package.json")
    entry.size = len(manifest)
    with tarfile.open(folder / f"sdk-{version}.tgz", "w:gz") as archive:
        archive.addfile(entry, io.BytesIO(manifest))
    return f"sdk-{version}.tgz"


def commit_both(project, prepare, check):
    """Each side locks its own version of `sdk`, and its agent checks that it got it."""
    for name, version in VERSIONS.items():
        prepare(version)
        project.commit(name, {".gitignore": "node_modules/\n.venv/\n.yarn/\n"}, code=check, version=version)
        if name == "base":
            project.repository.git("switch", "--create", "change")


def call(project, *command):
    subprocess.run(command, cwd=project.path, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def on_path(monkeypatch):
    return lambda folder: monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    "tool",
    ["uv", *(pytest.param(name, marks=pytest.mark.slow) for name in ("requirements", "pip", "poetry"))],
)
def test_each_ref_gets_the_python_packages_of_its_own_lock_file(
    project, run, tool, tmp_path, on_path, monkeypatch
):
    uv = program("uv")
    on_path(Path(uv).parent)
    if tool == "poetry":
        monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
        monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
        on_path(tmp_path / "bin")
        call(project, uv, "tool", "install", "poetry")
    if tool == "pip":
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")

    def lock(version):
        file = wheel(project.path, version)
        if tool in ("uv", "poetry"):
            project.repository.write({"pyproject.toml": PYPROJECT.format(file=file)})
            call(project, tool, "lock")
        else:
            project.repository.write({"requirements.txt": f"\ufeff# pinned\r\n./{file}\r\n"})

    commit_both(project, lock, "import sdk; assert sdk.VERSION == PLAN['version']")
    result = run("--runs", 2, command=IN_PYTHON)
    assert result.returncode == 0, result.stderr
    assert result.report["base"]["runs"] == result.report["head"]["runs"] == 4


NODE_TOOLS = {
    "npm": (None, "npm"),
    "pnpm": ("pnpm", "pnpm"),
    "yarn": ("yarn@1", "yarn"),
    "yarn-berry": ("@yarnpkg/cli-dist", "yarn"),
    "bun": ("bun", "bun"),
}


@pytest.mark.parametrize(
    "tool", [name if name == "npm" else pytest.param(name, marks=pytest.mark.slow) for name in NODE_TOOLS]
)
def test_each_ref_gets_its_node_packages_and_scripts_run_only_if_asked_and_without_keys(
    project, run, tool, tmp_path, on_path, monkeypatch
):
    package, executable = NODE_TOOLS[tool]
    on_path(Path(program("npm")).parent)
    for name, value in {
        "YARN_ENABLE_TELEMETRY": "0",
        "YARN_NODE_LINKER": "node-modules",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "DO_NOT_TRACK": "1",
    }.items():
        monkeypatch.setenv(name, value)
    if package:
        call(project, "npm", "install", "--prefix", tmp_path / "tools", package)
        on_path(tmp_path / "tools/node_modules/.bin")

    def lock(version):
        manifest = {
            "name": "app",
            "scripts": {"postinstall": "env > generated"},
            "devDependencies": {"sdk": f"file:./{tarball(project.path, version)}"},
        }
        project.repository.write({"package.json": json.dumps(manifest)})
        subprocess.run(["rm", "-rf", "node_modules", "bun.lock"], cwd=project.path, check=True)
        call(
            project,
            executable,
            "install",
            *(["--no-audit"] if tool == "npm" else []),
            *(["--no-frozen-lockfile"] if tool == "pnpm" else []),
        )
        (project.path / "generated").unlink()

    check = """
assert json.load(open("node_modules/sdk/package.json"))["version"] == PLAN["version"]
assert "generated" not in os.listdir() or "sk-secret" not in open("generated").read()
"""
    commit_both(project, lock, check)
    for mode in ("scripts-off", "scripts-on"):
        result = run("--runs", 1, "--install-mode", mode, env={"OPENAI_API_KEY": "sk-secret"})
        assert result.report["base"]["runs"] == result.report["head"]["runs"] == 2, result.stderr
    assert ["generated" in entry["files"] for entry in project.passes] == [False, False, True, True]


def test_a_pytest_that_is_not_in_the_lock_file_still_runs_on_the_refs_packages(project, run):
    program("uv")
    test = "import runpy, pytest\ndef test_it(): pytest.raises(SystemExit, runpy.run_path, 'agent.py')"

    def lock(version):
        project.repository.write(
            {"requirements.txt": f"./{wheel(project.path, version)}", "test_it.py": test}
        )

    commit_both(project, lock, "import sdk; assert sdk.VERSION == PLAN['version']")
    result = run("--runs", 1, command=("--", "pytest"), env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert "pytest is not in the lock file" in result.stderr
    assert result.report["base"]["runs"] == result.report["head"]["runs"] == 2


def test_a_failed_install_shows_its_log_before_anything_is_spent(project, run):
    program("uv")
    project.branch(head={"files": {"requirements.txt": "./missing-1.0-py3-none-any.whl"}})
    result = run()
    assert (result.returncode, project.passes) == (3, [])
    assert "installing from requirements.txt failed" in result.stderr
    assert "missing-1.0" in result.stderr
    project.assert_no_worktrees_are_left()
    assert run("--install-mode", "none", "--runs", 1).report["head"]["runs"] == 2


def test_a_missing_installer_is_named(project, run):
    project.branch(files={"bun.lock": ""})
    result = run(env={"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"})
    assert result.returncode == 3
    assert "bun.lock needs bun" in result.stderr
