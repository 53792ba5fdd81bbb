import json

import pytest

from tests.runner.project import COMMAND, Project


@pytest.fixture
def project(repository, tmp_path):
    return Project(repository, tmp_path / "journal")


@pytest.fixture
def run(cli, project):
    """`agentdiff run --base main FLAGS` on the project. The result has the JSON report, if there was one."""

    def run(*flags, command=COMMAND, env=None, cwd=None):
        arguments = ("run", "--base", "main", "--format", "json", *flags, *command)
        result = cli(*arguments, cwd=cwd or project.path, env=project.env | (env or {}))
        result.report = json.loads(result.stdout) if result.stdout else None
        return result

    return run
