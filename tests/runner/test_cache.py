import json

import pytest

from tests.runner.project import COMMAND, notes


def base_passes(project, run, *flags, runs=1, **options):
    before = project.order.count("base")
    result = run("--cache", "--runs", runs, "--max-runs", runs, *flags, **options)
    assert result.report["base"]["runs"] == result.report["head"]["runs"]
    return project.order.count("base") - before


def test_base_is_reused_and_topped_up_and_the_report_says_so(project, run):
    project.branch()
    assert [base_passes(project, run, runs=runs) for runs in (2, 1, 3)] == [2, 0, 1]
    assert "3 of base's passes" in notes(run("--cache").report)["cache"]["summary"]
    assert base_passes(project, run, "--no-cache") == 1


def test_another_command_setting_or_commit_is_a_miss(project, run):
    project.branch(files={".gitignore": "*.env\n"})
    project.repository.write({"a.env": "LEVEL=1"})
    assert base_passes(project, run) == 1
    assert base_passes(project, run, env={"UNRELATED": "1", "OPENAI_API_KEY": "rotated"}) == 0
    assert base_passes(project, run, command=(*COMMAND, "--fast")) == 1
    assert base_passes(project, run, "--evals", "refund") == 1
    assert base_passes(project, run, "--env-file", "a.env") == 1
    assert base_passes(project, run, "--copy", "a.env") == 1
    assert base_passes(project, run, env={"TOOL": "read by the agent"}) == 1
    project.repository.git("branch", "--force", "main", project.commit("base", tool="other"))
    project.commit("head")
    assert base_passes(project, run) == 1


def test_passes_expire_after_a_day(project, run):
    project.branch()
    base_passes(project, run)
    [path] = project.path.glob(".agentdiff/**/base-passes/*/*.json")
    entry = json.loads(path.read_text())
    path.write_text(json.dumps(entry | {"made_at": entry["made_at"] - 24 * 3600}))
    assert base_passes(project, run) == 1


@pytest.mark.parametrize("pattern", ["*.json", "*.parquet"])
def test_a_lost_entry_or_lost_runs_are_a_miss(project, run, pattern):
    project.branch()
    base_passes(project, run)
    store = project.path / ".agentdiff"
    for path in store.rglob(pattern):
        if path.suffix == ".parquet":
            path.unlink()
        elif "base-passes" in path.parts:
            path.write_text("{")
    assert base_passes(project, run) == 1


def test_a_broken_pass_is_not_cached(project, run):
    project.branch(base={"tasks": {"refund": [True], "search": ["raise", True]}})
    run("--cache", "--runs", 1)
    assert base_passes(project, run) == 1
