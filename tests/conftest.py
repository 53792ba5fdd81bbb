import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.places import TOOLS
from tests.support.repository import Repository

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# The developer's own settings and models must not reach the product, and `python` is this interpreter.
for name in [name for name in os.environ if name.startswith(("AGENTDIFF_", "OTEL_"))]:
    del os.environ[name]
os.environ["AGENTDIFF_CACHE_DIR"] = tempfile.mkdtemp(prefix="agentdiff-tests-")
atexit.register(shutil.rmtree, os.environ["AGENTDIFF_CACHE_DIR"], ignore_errors=True)
os.environ["HF_HUB_CACHE"] = str(TOOLS / "no-models")
os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Run a command line in this process, in `tmp_path` unless `cwd` says otherwise."""
    from agentdiff.app.cli.main import main

    def run(*arguments, cwd=tmp_path, env=None):
        capfd.readouterr()
        with monkeypatch.context() as patch:
            patch.chdir(cwd)
            patch.setattr(sys, "argv", ["agentdiff", *map(str, arguments)])
            for name, value in {"AGENTDIFF_DEBUG": "1", "COLUMNS": "120", **(env or {})}.items():
                patch.setenv(name, str(value))
            with pytest.raises(SystemExit) as stopped:
                main()
        return Result(int(stopped.value.code or 0), *capfd.readouterr())

    return run


@pytest.fixture
def cli_process(tmp_path):
    """Like `cli`, but as a process of its own."""

    def run(*arguments, cwd=tmp_path, env=None):
        return subprocess.run(
            [sys.executable, "-m", "agentdiff", *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, "COLUMNS": "120", **(env or {})},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")
