import json
from pathlib import Path

from agentdiff.runner.cache import cache_key
from agentdiff.runner.plan import make_plan
from agentdiff.runner.request import Request
from agentdiff.runner.session import harness_for
from tests.runner.project import notes


def base_repeats(project, run, *flags, runs=1, **options):
    before = project.order.count("base")
    result = run("--cache", "--runs", runs, "--max-runs", runs, *flags, **options)
    assert result.report["base"]["runs"] == result.report["head"]["runs"]
    return project.order.count("base") - before


def test_repeats_are_reused_and_topped_up_and_the_report_says_so(project, run):
    project.branch()
    assert [base_repeats(project, run, runs=runs) for runs in (1, 2)] == [1, 1]
    summary = notes(run("--cache", "--runs", 2).report)["cache"]["summary"]
    assert "2 of base's and 2 of head's repeats" in summary
    assert len(project.order) == 4


def test_yesterdays_head_serves_as_todays_base_but_never_as_both_sides(project, run):
    project.branch()
    run("--cache", "--runs", 1)
    project.repository.git("branch", "--force", "main", project.head)
    run("--cache", "--runs", 1)
    assert project.order == ["base", "head", "head"]


def test_the_key_follows_the_commit_the_command_and_the_settings(project, monkeypatch):
    project.branch(files={".gitignore": "*.env\n"})
    project.repository.write({"a.env": "LEVEL=1"})

    def key(env=None, **settings):
        with monkeypatch.context() as patch:
            for name, value in (env or {}).items():
                patch.setenv(name, value)
            plan = make_plan(Request(**{"base": "main", "command": ["x"], "repo": project.path} | settings))
            return cache_key(plan, plan.base, harness_for(plan))

    assert key() == key({"UNRELATED": "1", "OPENAI_API_KEY": "rotated"}, runs=5, head="main", max_spend=1)
    files = [Path("a.env")]
    keys = [key(), key(base="change"), key(command=["y"]), key(evals=["refund"]), key(install_mode="none")]
    keys += [
        key({"TOOL": "read by the agent"}),
        key({"LLM_MODEL": "large"}),
        key(env_file=files),
        key(copy=files),
    ]
    project.repository.write({"a.env": "LEVEL=2"})
    keys += [key(env_file=files), key(copy=files)]
    assert len(set(keys)) == len(keys)


def test_an_expired_or_damaged_entry_or_lost_runs_are_a_miss(project, run):
    project.branch()
    base_repeats(project, run, runs=3)
    # Entries are named by their time, and base runs first.
    first = min(project.path.glob(".agentdiff/**/repeats/*/*.json"), key=lambda path: path.name)
    expired, damaged, short = first.parent.iterdir()
    entry = json.loads(expired.read_text())
    expired.write_text(json.dumps(entry | {"made_at": entry["made_at"] - 24 * 3600}))
    damaged.write_text("{")
    short.write_text(json.dumps(json.loads(short.read_text()) | {"repeat": "no longer stored"}))
    assert base_repeats(project, run) == 1


def test_a_broken_repeat_is_not_cached(project, run):
    project.branch(base={"tasks": {"refund": [True], "search": ["raise", True]}})
    run("--cache", "--runs", 1)
    assert base_repeats(project, run) == 1
