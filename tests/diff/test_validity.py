import pytest
from msgspec.structs import replace

from agentdiff.diff import Note, Settings, compare_cohorts
from agentdiff.model.errors import AgentdiffError, ComparisonError
from agentdiff.model.run import Step
from tests.support.proof import by_users, confirmed
from tests.support.scripted import call, compared, only, repeats, run
from tests.support.simulate import FLAKY, STEADY

PASSES, FAILS = run(call("a"), passed=True), run(call("a"), passed=False)


def kinds(report):
    return [note.kind for note in report.validity]


def test_a_task_on_one_side_is_a_note_and_never_a_finding():
    report = compared(repeats(PASSES), [*repeats(PASSES), *repeats(run(call("b"), task="new", passed=False))])
    assert (report.verdict, kinds(report), report.validity[0].tasks) == ("green", ["task_mix"], ("new",))
    assert (report.matching.matched, report.matching.total) == (1, 2)


def test_more_runs_of_a_hard_task_are_not_a_regression():
    hard = run(call("b"), task="hard", passed=False, cost_usd=1)
    easy = replace(PASSES, cost_usd=0.1)
    report = compared([easy] * 40 + [hard] * 5, [easy] * 5 + [hard] * 40)
    assert (report.verdict, kinds(report), report.budgets[0].increase_pct) == ("green", ["task_mix"], 0)


def test_sides_with_no_task_in_common_are_inconclusive_and_told_what_to_do():
    report = compared(PASSES, run(task="other"))
    assert report.verdict == "inconclusive"
    assert "--unpaired" in report.validity[0].summary


def test_a_side_with_no_runs_cannot_be_compared():
    with pytest.raises(ComparisonError, match="head has no runs"):
        compared([PASSES], [])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"scorer_versions": {"suite": "1"}}, {"scorer_versions": {"suite": "2"}}),
        ({"scorer_versions": {"tone": "1"}}, {"scorer_versions": {"tone": "2"}}),
        ({}, {"scores": {"tone": 0.0}}),
    ],
)
def test_a_changed_suite_or_scorer_is_never_red(before, after):
    report = compared(replace(PASSES, **before), replace(FAILS, **after))
    assert (report.verdict, report.confounded, report.findings[0].kind) == ("yellow", True, "pass_rate")


def test_scores_lost_to_crashes_are_not_a_removed_scorer():
    assert compared(replace(PASSES, scores={"tone": 1}), replace(FAILS, error="boom")).verdict == "red"


def test_a_changed_model_or_instrumentation_can_still_be_red():
    before, after = (
        run(Step(kind="llm", name=name), passed=name == "old", instrumentation=(f"sdk {name}",))
        for name in ("old", "new")
    )
    report = compared(before, after)
    assert (report.verdict, kinds(report), report.head.models) == ("red", ["instrumentation"], ("new",))


def test_a_note_from_the_caller_can_forbid_green():
    crash = Note(kind="crash", summary="A pass crashed.", forbids_green=True)
    assert compared(PASSES, PASSES, notes=[crash]).verdict == "inconclusive"


def test_an_agent_that_always_crashes_is_not_green():
    assert compared(*[run(error="no key", passed=False)] * 2).verdict == "inconclusive"


def test_a_call_missing_from_incomplete_runs_is_not_a_dropped_tool():
    report = compared(PASSES, run(passed=True, incomplete=("a parent span is missing",)))
    assert (report.findings, report.verdict, set(kinds(report))) == ((), "inconclusive", {"incomplete"})


def test_arguments_captured_on_one_side_only_are_a_note():
    report = compared(run(call("a", n=1)), run(Step(kind="tool", name="a")))
    assert (report.verdict, kinds(report)) == ("green", ["content_capture"])


def test_calls_that_vanish_with_all_content_are_not_dropped_tools():
    request = Step(kind="llm", name="gpt")
    report = compared(run(request, call("a"), output="done"), run(request))
    assert (report.findings, report.verdict) == ((), "inconclusive")


def answered(response_id, tool):
    return run(Step(kind="llm", name="gpt", response_id=response_id), call(tool))


def test_replayed_responses_count_once():
    report = compared(answered("resp-a", "a"), answered("resp-b", "b"))
    assert (report.verdict, kinds(report), report.overall.base_runs) == ("inconclusive", ["replayed"] * 2, 1)


def test_a_mock_that_gives_every_response_one_id_is_not_replaying():
    assert compared(answered("mock", "a"), answered("mock", "b")).verdict == "yellow"


def test_too_little_data_is_inconclusive_and_enough_says_what_it_could_have_seen():
    assert compared(PASSES, PASSES, 2).verdict == "inconclusive"
    assert compared(PASSES, PASSES, 3).verdict == "green"
    few, many = (compare_cohorts(STEADY.cohort("a", n), STEADY.cohort("b", n)).power for n in (3, 20))
    assert 0 < many.one_task < few.one_task < 1
    assert 0 < many.pass_rate < few.pass_rate < 1


def test_the_fall_in_pass_rate_that_a_report_could_have_seen_is_seen_about_four_times_in_five():
    fall = compare_cohorts(FLAKY.cohort("a", 5), FLAKY.cohort("b", 5)).power.pass_rate
    worse = FLAKY.but(pass_rate=0.8 - fall)
    verdicts = [
        compare_cohorts(FLAKY.cohort("a", 5, seed), worse.cohort("b", 5, seed)).verdict for seed in range(25)
    ]
    assert 16 <= verdicts.count("red") <= 24


def test_a_flip_is_listed_though_it_proves_nothing():
    report = compared([PASSES, PASSES, FAILS], [PASSES, FAILS, FAILS])
    assert report.findings == ()
    assert [(task.flipped, task.flaky) for task in report.flips] == [("to_failing", True)]


def test_traffic_in_which_no_prompt_repeats_is_pooled_by_agent_and_says_so():
    report = compare_cohorts(FLAKY.traffic("a", 300), FLAKY.but(extra_call=0.5).traffic("b", 300))
    assert (only(report).subject, report.matching.unpaired, kinds(report)) == (
        "check_status",
        True,
        ["unpaired"],
    )


def test_stratifying_removes_a_change_that_is_only_in_the_traffic():
    def side(free, paid):
        plans = ["free"] * free + ["paid"] * paid
        return [run(call(plan), task=str(n), attributes={"plan": plan}) for n, plan in enumerate(plans)]

    assert compared(side(80, 20), side(20, 80), unpaired=True).findings
    assert not compared(side(80, 20), side(20, 80), unpaired=True, stratify=["plan"]).findings


def test_clustering_stops_users_habits_from_reading_as_changes_but_not_a_real_one():
    def alarms(settings):
        return sum(
            bool(confirmed(compare_cohorts(by_users("a", s), by_users("b", s), settings))) for s in range(10)
        )

    clustered = Settings(unpaired=True, cluster_by="user.id")
    assert alarms(clustered) <= 1 < 5 <= alarms(Settings(unpaired=True))
    report = compare_cohorts(by_users("a", 0, 100), by_users("b", 0, 100, extra_call=0.7), clustered)
    assert "check_status" in [finding.subject for finding in confirmed(report)]


def test_grouping_by_an_attribute_that_no_run_has_is_an_error():
    with pytest.raises(AgentdiffError, match=r"no run has the attribute 'user\.id'"):
        compared(PASSES, PASSES, cluster_by="user.id")
