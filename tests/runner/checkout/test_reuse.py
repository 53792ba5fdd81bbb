import json
import os
import shutil
from pathlib import Path

import pytest

from tests.runner.checkout.test_install import IN_PYTHON, call, tarball, wheel
from tests.runner.checkout.test_python_path import PYPROJECT
from tests.support.places import program


def logging(name, tmp_path):
    """The variables under which each call of the real program is logged, and the log."""
    real, log, wrapper = Path(program(name)), tmp_path / "calls", tmp_path / "bin" / name
    wrapper.parent.mkdir()
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    return {"PATH": os.pathsep.join([str(wrapper.parent), str(real.parent), os.environ["PATH"]])}, log


@pytest.mark.parametrize(
    ("local", "installs"),
    [("-e .", 1), pytest.param(".", 2, marks=pytest.mark.slow)],
    ids=["editable", "copied"],
)
def test_one_lock_file_is_installed_once_and_each_ref_still_runs_its_own_code(
    project, run, tmp_path, local, installs
):
    env, log = logging("uv", tmp_path)
    manifest = PYPROJECT.format(mapping='"" = "src"') + '[project.scripts]\nshop = "shop:main"\n'
    requirements = f"./{wheel(project.path, '1.0.0')}\n{local.replace('.', './lib')}\n"
    source = "def main(): print({!r})"
    project.branch(
        code="import sdk; assert subprocess.check_output('shop', text=True).strip() == PLAN['name']",
        base={
            "files": {
                "lib/pyproject.toml": manifest,
                "requirements.txt": requirements,
                "lib/src/shop/__init__.py": source.format("base"),
            }
        },
        head={"files": {"lib/src/shop/__init__.py": source.format("head")}},
    )
    result = run("--runs", 1, "--install-mode", "scripts-on", command=IN_PYTHON, env=env)
    assert result.returncode == 0, result.stderr
    assert log.read_text().count("--requirement") == installs


@pytest.mark.slow
def test_node_packages_are_installed_once_and_a_workspace_is_each_refs_own(
    project, run, tmp_path, monkeypatch
):
    env, log = logging("npm", tmp_path)
    manifest = {"workspaces": ["core"], "dependencies": {"sdk": f"file:{tarball(project.path, '1.0.0')}"}}
    project.repository.write({"package.json": json.dumps(manifest), "core/package.json": '{"name": "core"}'})
    call(project, "npm", "install", "--no-audit", "--no-fund")
    shutil.rmtree(project.path / "node_modules")
    check = (
        "open('node_modules/sdk/package.json'); assert open('node_modules/core/name').read() == PLAN['name']"
    )
    project.branch(code=check, base={"files": {"core/name": "base"}}, head={"files": {"core/name": "head"}})
    assert run("--runs", 1, env=env).returncode == 0
    assert len(log.read_text().splitlines()) == 1
