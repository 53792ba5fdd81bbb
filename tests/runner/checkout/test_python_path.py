import json
import os
import subprocess
import sys
from importlib import metadata

import pytest

from tests.support.places import program

PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "shop-agent"
version = "0"
[tool.setuptools]
packages = ["shop"]
package-dir = {{ {mapping} }}
"""
# `python agent.py` finds what is beside it, so the package is kept elsewhere.
LAYOUTS = {"path-file": ('"" = "src"', "src"), "import-hook": ('shop = "lib/shop"', "lib")}
IMPORTS_ITS_OWN_CODE = """
import importlib.util, shop
assert shop.NAME == PLAN["name"], shop.__file__
assert bool(importlib.util.find_spec("shop.added")) == (PLAN["name"] == "head")
"""


def install_head(project, layout, *flags):
    """Commit both sides, and install head's working tree into `.venv` as a developer would."""
    mapping, folder = LAYOUTS[layout]
    shared = {
        "pyproject.toml": PYPROJECT.format(mapping=mapping),
        ".gitignore": ".venv/\nbuild/\n*.egg-info/\n",
    }
    project.branch(
        code=IMPORTS_ITS_OWN_CODE,
        base={"files": shared | {f"{folder}/shop/__init__.py": "NAME = 'base'"}},
        head={"files": {f"{folder}/shop/__init__.py": "NAME = 'head'", f"{folder}/shop/added.py": ""}},
    )
    for command in (
        ["venv", "--python", sys.executable],
        ["pip", "install", "--python", ".venv", *flags, "."],
    ):
        subprocess.run([program("uv"), *command, "--quiet"], cwd=project.path, check=True)
    return project.path / ".venv/bin"


@pytest.mark.parametrize(
    ("layout", "flags"),
    [
        pytest.param("path-file", ["-e"], marks=pytest.mark.slow),
        ("import-hook", ["-e"]),
        pytest.param("path-file", [], marks=pytest.mark.slow),
    ],
)
def test_each_side_imports_its_own_code_whatever_the_user_has_installed(project, run, layout, flags):
    scripts = install_head(project, layout, *flags)
    activated = {"PATH": f"{scripts}{os.pathsep}{os.environ['PATH']}"}
    results = [run("--runs", 1, command=("--", "python", "agent.py"), env=activated)]
    # An environment that is not active is only met when its interpreter starts.
    results.append(run("--runs", 1, command=("--", ".venv/bin/python", "agent.py")))
    for result in results:
        assert result.report and result.report["base"]["runs"] == result.report["head"]["runs"] == 2, (
            result.stderr
        )


def test_the_users_pythonpath_and_sitecustomize_follow_the_checkout(project, run):
    project.branch(
        code="assert sys.customized == PLAN['name']",
        base={"files": {"lib/sitecustomize.py": "import sys; sys.customized = 'base'"}},
        head={"files": {"lib/sitecustomize.py": "import sys; sys.customized = 'head'"}},
    )
    result = run("--runs", 1, command=("--", "python", "agent.py"), env={"PYTHONPATH": project.path / "lib"})
    assert result.report["base"]["runs"] == result.report["head"]["runs"] == 2


EVALS = """
import pytest

@pytest.mark.parametrize("name", ["refund_small", "refund_large"])
def test_task(name, request):
    assert not request.config.pluginmanager.has_plugin("anyio")
    from opentelemetry import trace
    from opentelemetry.sdk.version import __version__ as sdk
    from opentelemetry.version import __version__ as api
    assert api == sdk and api.startswith("{own}")
    call = {{"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}}
    with trace.get_tracer("agent").start_as_current_span("refund", attributes=call):
        assert open("side").read() == "base" or name == "refund_large"
"""
_MAJOR, _MINOR, *_ = metadata.version("opentelemetry-sdk").split(".")
PREVIOUS = f"{_MAJOR}.{int(_MINOR) - 1}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "packages"),
    [
        ("1.34", ["opentelemetry-sdk", "opentelemetry-exporter-otlp-proto-http"]),
        ("1.34", ["opentelemetry-sdk"]),
        (PREVIOUS, ["opentelemetry-sdk", "opentelemetry-exporter-otlp"]),
        (PREVIOUS, ["opentelemetry-api"]),
        ("", []),
    ],
)
def test_pytest_reports_tasks_and_outcomes_on_the_agents_own_opentelemetry(cli, repository, own, packages):
    lock = "\n".join(["pytest", *(f"{name}=={own}.*" for name in packages)])
    own = own if "opentelemetry-sdk" in packages else ""
    repository.commit({"requirements.txt": lock, "test_agent.py": EVALS.format(own=own), "side": "base"})
    repository.commit({"side": "head"})
    done = cli("run", "--base", "HEAD~1", "--json", "--", "pytest", cwd=repository.path)
    assert done.returncode == 1, done.stderr
    tasks = json.loads(done.stdout)["tasks"]
    assert {task["task"].partition("[")[2]: task["head_passed"]["count"] for task in tasks} == {
        "refund_small]": 0,
        "refund_large]": 3,
    }
    assert all(task["tools"] for task in tasks)
