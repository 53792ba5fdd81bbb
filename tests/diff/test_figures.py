"""A figure covers what it says it covers, and evidence stands only beside the claim that was tested."""

import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from agentdiff.diff import Note, compare_cohorts
from agentdiff.report import render, rows, wording
from agentdiff.report.html.grid import grid
from tests.support.places import SHARED, needs_shared
from tests.support.proof import confirmed
from tests.support.scripted import call, compared, only, repeats, run
from tests.support.simulate import FLAKY
from tests.support.trials import trial

PAY = call("pay")


def tasks(make, count=20, times=5):
    return [replace(make(task, n), task=f"t{task}") for task in range(count) for n in range(times)]


def test_a_change_in_a_few_tasks_is_measured_over_all_of_them():
    finding = only(compared(tasks(lambda t, n: run(PAY)), tasks(lambda t, n: run(*[PAY][: t >= 4]))))
    assert (finding.task, sorted(finding.tasks)) == (None, ["t0", "t1", "t2", "t3"])
    assert (finding.before.value, finding.after.value, finding.after.text) == (1, 0.8, "80/100")
    assert finding.size.low < finding.size.estimate == pytest.approx(-0.2) and finding.size.high < 0


def test_calls_per_run_agree_with_the_table_below_them():
    report = compared(
        tasks(lambda t, n: run(*[PAY] * (t < 10))), tasks(lambda t, n: run(*[PAY] * 2 * (t < 10)))
    )
    finding, (row,) = only(report), rows.tool_rows(report, report.overall)
    assert (finding.before.text, finding.after.text) == (row.base, row.head) == ("0.5", "1")
    assert (finding.size.scale, finding.size.estimate) == ("absolute", 0.5)


def test_tasks_weigh_the_same_however_often_they_ran():
    base = tasks(lambda t, n: run(passed=True)) + repeats(run(task="t0", passed=True), 50)
    head = tasks(lambda t, n: run(passed=t >= 4)) + repeats(run(task="t0", passed=False), 50)
    report = compared(base, head)
    assert only(report).summary == "pass rate fell: 100% → 80%"
    assert report.head.passed.share == report.overall.head_passed.share == 0.8


def test_outcomes_that_flip_both_ways_in_single_runs_are_no_finding():
    agent = FLAKY.but(tasks=300)
    assert compare_cohorts(agent.cohort("base", 1), agent.cohort("head", 1)).findings == ()


def test_with_one_run_a_side_a_lone_difference_in_a_steady_agent_is_suspected():
    report = compared(tasks(lambda t, n: run(PAY), times=1), tasks(lambda t, n: run(*[PAY][:t]), times=1))
    assert [(f.task, f.evidence) for f in report.findings] == [("t0", "suspected")]


def test_eight_changed_tasks_each_have_the_p_value_of_one():
    def p_values(changed):
        report = compare_cohorts(FLAKY.cohort("base", 4), FLAKY.but(changed=changed).cohort("head", 4))
        return [finding.p_value for finding in confirmed(report)]

    assert p_values(tuple(range(8))) == 8 * p_values((0,)) == [0.0457] * 8


def test_too_many_moved_tasks_are_one_confirmed_finding_whose_members_stay_suspected():
    base, head = FLAKY.cohort("base", 3), FLAKY.but(changed=tuple(range(8))).cohort("head", 3)
    group, *members = compare_cohorts(base, head).findings
    assert (group.evidence, group.task, len(group.tasks)) == ("confirmed", None, 8)
    assert group.summary.startswith("arguments changed in 8 of 20 tasks")
    assert {(member.evidence, member.p_value) for member in members} == {("suspected", 0.16)}
    assert compared(list(base.runs), list(head.runs), accepted={group.id: "intended"}).verdict == "green"


@pytest.mark.parametrize("seed", range(3))
def test_a_finding_across_tasks_names_only_tasks_that_changed(seed):
    changed = {f"task-{task}" for task in range(8)}
    head = [
        replace(one, output_tokens=one.output_tokens * 3) if one.task in changed else one
        for one in FLAKY.cohort("head", 5, seed).runs
    ]
    (finding,) = [
        f for f in compared(list(FLAKY.cohort("base", 5, seed).runs), head).findings if f.kind == "tokens"
    ]
    assert set(finding.tasks) <= changed and len(finding.tasks) >= 7


def test_a_change_in_every_task_does_not_vouch_for_an_unlucky_outcome_in_one():
    def side(tool, unlucky):
        return tasks(lambda t, n: run(call(tool), passed=unlucky if t == 0 else n % 2 == (tool == "a")), 40)

    report = compared(side("a", True), side("b", False))
    assert report.verdict == "yellow"


def test_time_is_no_effect_of_a_change_that_leaves_the_work_the_same():
    def side(tool, ms):
        return lambda n: run(call(tool), duration_ms=ms + n, input_tokens=1000)

    renamed, *others = compared(side("old", 1000), side("new", 410), 10).findings
    assert [effect.kind for effect in renamed.effects] == ["tool"]
    assert [finding.kind for finding in others] == ["duration"]
    cached = compared(side("old", 1000), side("new", 410), 10, notes=[Note(kind="cache", summary="")])
    assert only(cached).kind == "tool" and "duration" in [note.kind for note in cached.validity]


def test_one_run_a_side_does_not_call_a_tenfold_rise_noise():
    report = compared(run(PAY, input_tokens=100), run(PAY, input_tokens=1000), 1)
    (row,) = [row for row in rows.metric_rows(report, report.overall) if row.label == "input tokens"]
    assert (row.change, row.changed, row.doubt) == ("×10?", False, "too few runs to tell")


def test_a_task_is_under_one_heading_at_most_and_under_none_if_a_finding_names_it():
    report = compare_cohorts(
        FLAKY.cohort("base", 5), FLAKY.but(pass_rates=dict.fromkeys(range(6), 0.1)).cohort("head", 5)
    )
    listed = [entry.split()[0] for _, entries in wording.outcomes(report) for entry in entries]
    assert len(listed) == len(set(listed)) > 0
    assert report.findings[0].tasks and not set(listed) & set(report.findings[0].tasks)


@pytest.mark.parametrize("format", ["text", "markdown", "json", "html"])
def test_a_ref_against_itself_is_not_green(format):
    report = compare_cohorts(*[FLAKY.cohort("main", 5)] * 2)
    assert report.verdict == "inconclusive"
    assert "The same runs are on both sides" in render(report, format)


@needs_shared
def test_on_the_axi_trials_every_effect_and_every_mark_has_evidence_of_its_own():
    report = compare_cohorts(trial("axi-github-mcp-eager"), trial("axi-github-mcp-search"))
    effects = [effect for finding in report.findings for effect in finding.effects]
    assert effects and all(effect.p_value < 1 and effect.before != effect.after for effect in effects)
    marked = [metric for task in report.tasks for metric in task.metrics if metric.change is not None]
    assert marked and all(m.change == pytest.approx(m.head.median / m.base.median - 1) != 0 for m in marked)
    for row in grid(report):
        for cell in row.cells.values():
            own = [part.summary for part in cell.finding.parts if part.task == row.task.task]
            assert cell.summary in own or cell.summary.endswith("one of the tasks that moved")


@needs_shared
def test_the_telecom_report_agrees_with_sql(cli, tmp_path):
    for ref in ("sft", "gpt41"):
        source = SHARED / "runs" / "tau2-telecom-sft" / f"{ref}-no-user.json.gz"
        (tmp_path / ref).write_bytes(
            subprocess.check_output([sys.executable, SHARED / "faults/tau2_to_otlp.py", source])
        )
        cli("ingest", ref, "--ref", ref)
    findings = json.loads(cli("cohort", "--base", "sft", "--head", "gpt41", "--json").stdout)["findings"]

    def counted(column, view, where="true"):
        query = f"SELECT {column} / 40 AS n FROM {view} WHERE {where} GROUP BY ref ORDER BY ref DESC"
        return pytest.approx([row["n"] for row in json.loads(cli("sql", query, "--format", "json").stdout)])

    told = {f["subject"]: [f["before"]["value"], f["after"]["value"]] for f in reversed(findings)}
    assert told["pass_rate"] == counted("count(*)", "runs", "passed") == [0.85, 0.5]
    assert told["get_details_by_id"] == counted("count(*)", "tool_calls", "tool = 'get_details_by_id'")
    assert told["check_network_status"] == counted(
        "count(DISTINCT run_key)", "tool_calls", "tool = 'check_network_status'"
    )
    assert all(finding["p_value"] < 1 for finding in findings) and len(findings) < 20
