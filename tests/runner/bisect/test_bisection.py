"""`agentdiff bisect` on real repositories, with an agent that is a process of its own."""

import json

import pytest

from tests.runner.bisect.conftest import GUILTY, LOGIC, places, prompt
from tests.runner.project import COMMAND
from tests.support.model import scripted_model


def harmless(commit, count, name="notes"):
    return [commit({f"{name}.md": f"note {number}\n"}) for number in range(count)]


def test_it_names_the_commit_and_the_line_and_leaves_the_checkout_alone(start, bisect, project, cli):
    commit = start()
    harmless(commit, 3)
    edited = {"line1": "Be brief.", "line6": "Rule 6: be kind.", "line7": GUILTY, "line8": "Sign off."}
    guilty = commit({"prompt.md": prompt(**edited), "README.md": "New.\n"})
    commit({"prompt.md": "# Support\n\n" + prompt(**edited)})
    harmless(commit, 2, "later")
    project.repository.write({"prompt.md": "My unsaved work.\n"})
    state = [project.repository.git(*asked) for asked in (("status", "-s"), ("for-each-ref",), ("reflog",))]

    done = bisect()

    found = done.found
    assert (done.returncode, found["status"], found["commit"]) == (0, "found", guilty)
    assert found["probability"] >= 0.95
    assert places(found) == [("prompt.md", 9)]
    assert found["edits"][0]["added"] == [GUILTY]
    assert found["confirmation"] == {"at": "bad", "holds": True, "shown": 0, "repeats": 3}
    assert state == [
        project.repository.git(*asked) for asked in (("status", "-s"), ("for-each-ref",), ("reflog",))
    ]
    project.assert_no_worktrees_are_left()
    assert found["repeats"] == len(project.passes)
    assert {entry["env"].get("AGENTDIFF_TASKS") for entry in project.passes[6:]} == {"refund"}

    # The repeats of one picked task are in no commit's figures.
    shown = json.loads(cli("history", "--format", "json", cwd=project.path).stdout)["refs"]
    assert [(ref["runs"], ref["pass_rate"]) for ref in shown] == [(6, 1), (6, 0.5)]

    again = bisect(format="text")
    assert len(project.passes) == found["repeats"]
    assert f"prompt.md:9\n- Rule 7: be helpful in way 7.\n+ {GUILTY}\n" in again.stdout
    assert "Without this edit" in again.stdout


def test_a_change_that_does_not_reproduce_blames_nothing(start, bisect):
    harmless(start(), 3)

    done = bisect("--runs", 2)

    assert (done.returncode, done.found["status"]) == (0, "not_reproduced")
    assert (done.found["commit"], done.found["edits"], done.found["repeats"]) == (None, [], 8)


def test_two_edits_that_fail_only_together_are_both_named_even_across_a_merge(start, bisect, project):
    commit, git = (
        start("PLAN['tasks']['refund'] = [not ('AAA' in prompt and 'BBB' in prompt)]"),
        project.repository.git,
    )
    git("switch", "-qc", "side")
    commit({"prompt.md": prompt(line2="AAA"), "side.md": "x\n"})
    git("switch", "-q", "main")
    commit({"prompt.md": prompt(line11="BBB")})
    git("merge", "-q", "--no-edit", "side")

    found = bisect().found

    assert found["commit"] == git("rev-parse", "HEAD")
    assert places(found) == [("prompt.md", 2), ("prompt.md", 11)]


def test_commits_and_subsets_that_do_not_run_are_skipped_and_never_blamed(start, bisect):
    commit = start(f"limit = 1\n\n\n{LOGIC}\n\nassert limit\n")
    broken = commit({"logic.py": "this is not Python"})
    guilty = commit(
        {"logic.py": f"most = 1\n\n\n{LOGIC}\n\nassert most\n", "prompt.md": prompt(line3=GUILTY)}
    )

    found = bisect().found

    assert (found["commit"], found["skipped"], places(found)) == (guilty, [broken], [("prompt.md", 3)])


@pytest.mark.slow
def test_two_edits_that_each_suffice_are_both_named(start, bisect):
    start()({"prompt.md": prompt(line2=GUILTY, line5="Fine.", line9=GUILTY)})

    found = bisect().found

    assert places(found) == [("prompt.md", 2), ("prompt.md", 9)]
    assert found["confirmation"]["holds"]


@pytest.mark.slow
def test_the_spend_limit_stops_with_the_candidates_and_the_next_call_goes_on(start, bisect, project):
    commit = start(cost=0.5)
    harmless(commit, 2)
    guilty = commit({"prompt.md": prompt(line4=GUILTY)})
    harmless(commit, 5, "later")

    stopped = bisect("--max-spend", 6.7)

    assert (stopped.returncode, stopped.found["status"]) == (4, "spend")
    assert stopped.found["probability"] < 0.95
    assert guilty in [each["commit"] for each in stopped.found["candidates"]]
    assert "$6.50" in stopped.stderr
    paid = len(project.passes)
    resumed = bisect().found
    assert (resumed["commit"], resumed["reused_repeats"]) == (guilty, paid)


@pytest.mark.slow
def test_ctrl_c_keeps_what_was_learned(start, bisect, project):
    commit = start(f"{LOGIC}if number == 8: os.kill(os.getppid(), signal.SIGINT); time.sleep(60)")
    guilty = commit({"prompt.md": prompt(line4=GUILTY)})
    harmless(commit, 6)

    stopped = bisect()

    assert (stopped.returncode, stopped.found["status"]) == (130, "interrupted")
    project.assert_no_worktrees_are_left()
    resumed = bisect().found
    assert (resumed["commit"], resumed["reused_repeats"]) == (guilty, 8)


@pytest.mark.parametrize(
    ("kind", "effect"),
    [
        pytest.param("cost", "PLAN['cost'] = 3 + random.random() / 10", marks=pytest.mark.slow),
        pytest.param("tool", "PLAN['tool'] = 'delete'", marks=pytest.mark.slow),
        pytest.param("rule", "PLAN['tool'] = 'delete'", marks=pytest.mark.slow),
    ],
)
def test_any_finding_of_a_stored_comparison_can_be_followed(start, bisect, cli, project, kind, effect):
    rules = {"agentdiff.toml": '[[rules]]\nname = "No deleting"\ntool = "delete"\nmax_calls = 0\n'}
    commit = start(f"{LOGIC}if 'Dear' in prompt: {effect}", rules, cost=1.0)
    wanted = commit({"prompt.md": prompt(line2="Dear")})
    commit({"prompt.md": prompt(line2="Dear", line9=GUILTY)})
    flags = ("--base", "good", "--runs", 5, "--max-runs", 5, "--format", "json")
    report = json.loads(cli("run", *flags, *COMMAND, cwd=project.path, env=project.env).stdout)
    finding = next(finding for finding in report["findings"] if finding["kind"] == kind)

    done = bisect("--finding", finding["id"])

    assert (done.found["commit"], places(done.found)) == (wanted, [("prompt.md", 2)])
    assert "Comparing the 20 stored runs" in done.stderr


@pytest.mark.slow
def test_a_cleaner_behaviour_leads_but_the_outcome_decides(start, bisect):
    logic = (
        "random.seed(number)\nif 'Dear' in prompt: PLAN['tool'] = 'greet'\n"
        f"PLAN['tasks'] = {{'refund': [{GUILTY!r} not in prompt or random.random() < 0.35]}}\nrandom.seed()"
    )
    commit = start(logic)
    commit({"prompt.md": prompt(line2="Dear")})
    guilty = commit({"prompt.md": prompt(line2="Dear", line9=GUILTY)})
    harmless(commit, 1)

    found = bisect("--runs", 12).found

    assert (found["change"]["kind"], found["commit"], places(found)) == (
        "pass_rate",
        guilty,
        [("prompt.md", 9)],
    )


@pytest.mark.slow
def test_a_commit_that_only_changed_the_evals_is_not_blamed(start, bisect):
    commit = start("exec(open('evals/check.py').read())", {"evals/check.py": "pass"})
    guilty = commit({"prompt.md": prompt(line4=GUILTY)})
    commit({"evals/check.py": LOGIC})

    found = bisect().found

    assert (found["commit"], places(found)) == (guilty, [("prompt.md", 4)])
    assert "measured with those of bad" in found["notes"][0]


@pytest.mark.slow
def test_a_fix_that_only_good_has_is_not_blamed_on_the_branch(start, bisect, project):
    commit, git = start(files={"prompt.md": prompt(line4=GUILTY)}), project.repository.git
    git("branch", "change")
    git("tag", "-f", "good", commit({"prompt.md": prompt()}))
    git("switch", "-q", "change")
    harmless(commit, 1)

    found = bisect().found

    assert (found["status"], found["commit"]) == ("not_in_range", None)


@pytest.mark.slow
def test_uncommitted_work_can_be_bad(start, bisect, project):
    start()
    project.repository.write({"prompt.md": prompt(line1="Hello.", line4=GUILTY)})

    found = bisect("--bad", "WORKTREE").found

    assert found["commit"].startswith("dirty-")
    assert places(found) == [("prompt.md", 4)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--good", "god"), "--good: git knows no commit 'god'. Did you mean good?"),
        (("--bad", "good"), "--bad is the same commit as --good"),
        (("--good", "HEAD", "--bad", "good"), "--bad is an ancestor of --good"),
        (("--finding", "refund"), "--finding takes the id"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(start, bisect, project, flags, message):
    harmless(start(), 1)

    done = bisect(*flags)

    assert (done.returncode, project.passes) == (2, [])
    assert message in done.stderr


@pytest.mark.slow
def test_a_suite_is_bisected_past_a_commit_at_which_every_task_raises(project, bisect):
    agent = "def run(question):\n    return {}\n"
    suite = {
        "suite": "shop",
        "agent": "shop:run",
        "holdout_fraction": 0,
        "tasks": [
            {"id": "refund", "input": "Refund?", "checks": [{"type": "output_contains", "value": "yes"}]}
        ],
    }
    commit = project.repository.commit
    project.repository.git(
        "tag", "good", commit({"shop.py": agent.format("'yes'"), "suite.yaml": json.dumps(suite)})
    )
    broken = commit({"shop.py": agent.format("yes")})
    guilty = commit({"shop.py": agent.format("'no'")})

    found = bisect("--suite", "suite.yaml", command=()).found

    assert (found["commit"], found["skipped"], places(found)) == (guilty, [broken], [("shop.py", 2)])


UNTRACED = """
import json, os, urllib.request
system = open("prompt.md").read()
messages = [{"role": "system", "content": system}, {"role": "user", "content": "Refund Ann"}]
body = json.dumps({"model": "gpt-4o-mini", "messages": messages}).encode()
address = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urllib.request.urlopen(urllib.request.Request(address, body, {"Content-Type": "application/json"})).read()
"""


@pytest.mark.slow
def test_an_agent_with_no_tracing_and_no_outcomes_is_bisected_and_its_values_stay_private(project, bisect):
    commit = project.repository.commit
    project.repository.git("tag", "good", commit({"agent.py": UNTRACED, "prompt.md": prompt()}))
    commit({"prompt.md": prompt(line1="Be kind.")})
    guilty = commit({"prompt.md": prompt(line1="Be kind.", line5="Count in cents.", line9="Be brief.")})

    def script(request):
        return [("refund", {"amount": 498877 if "cents" in request.system else 4988.77})]

    with scripted_model(script) as model:
        project.env |= model.environment
        done = bisect()

    assert (done.found["commit"], places(done.found)) == (guilty, [("prompt.md", 5)])
    assert done.found["change"]["subject"] == "refund.amount"
    assert "498877" not in done.stdout
    assert "Ann" not in done.stdout


@pytest.mark.slow
def test_stored_runs_of_the_commits_between_say_where_to_look(start, bisect, cli, project):
    commit = start()
    before = harmless(commit, 9)[-1]
    guilty = commit({"prompt.md": prompt(line4=GUILTY)})
    harmless(commit, 30, "later")
    cli("run", "--base", before, "--head", guilty, *COMMAND, cwd=project.path, env=project.env)

    done = bisect()

    assert done.found["commit"] == guilty
    assert "Stored runs of 2 commits" in done.stderr
