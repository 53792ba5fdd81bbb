"""A few seeds of each case in benchmarks/verdicts.py, and the recorded and public data."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from agentdiff.diff import compare_cohorts
from agentdiff.model.run import Cohort, Step
from agentdiff.report import render
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.files import read_file
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared
from tests.support.proof import CHANGED, INTERVALS, UNCHANGED, confirmed
from tests.support.scripted import compared, run
from tests.support.simulate import FLAKY
from tests.support.trials import trial


def _seeds(case):
    """As many as 15,000 steps allow, up to 10. The benchmark has the full numbers."""
    steps = sum(len(run.steps) + 1 for side in case.cohorts(0) for run in side.runs)
    return range(min(max(15_000 // steps, 2), 10))


def _names(case):
    return case.name


QUICK = [case for case in UNCHANGED if " 200 × " not in case.name and "20 × 20" not in case.name]


@pytest.mark.parametrize("case", QUICK, ids=_names)
def test_an_unchanged_agent_seldom_has_anything_confirmed_or_suspected(case):
    reports = [case.report(seed) for seed in _seeds(case)]
    # Each limit is one that a rate at its target would pass 99 times in 100.
    assert sum(bool(confirmed(report)) for report in reports) <= binom.ppf(0.99, len(reports), 0.05)
    assert sum(bool(report.findings) for report in reports) <= binom.ppf(0.99, len(reports), 0.25)


@pytest.mark.slow
@pytest.mark.parametrize("case", UNCHANGED, ids=_names)
def test_an_unchanged_agent_keeps_to_the_five_percent_over_many_seeds(case):
    seeds = range(20 * len(_seeds(case)))
    assert sum(bool(confirmed(case.report(seed))) for seed in seeds) <= binom.ppf(0.99, len(seeds), 0.05)


@pytest.mark.parametrize("case", INTERVALS, ids=_names)
def test_the_interval_of_a_change_across_tasks_holds_its_true_size(case):
    assert sum(bool(case.holds(seed)) for seed in range(5)) >= 4


@pytest.mark.parametrize("case", CHANGED, ids=_names)
def test_a_planted_change_is_caught(case):
    assert sum(bool(case.caught(case.report(seed))) for seed in range(10)) >= 9


@needs_shared
def test_tool_search_is_confirmed_on_the_axi_trials_which_are_not_red():
    report = compare_cohorts(trial("axi-github-mcp-eager"), trial("axi-github-mcp-search"))
    assert report.verdict == "yellow"
    assert ("tool", "ToolSearch", None) in [(f.kind, f.subject, f.task) for f in confirmed(report)]


@needs_shared
def test_pass_k_equals_what_tau_bench_published():
    report = compare_cohorts(*[trial("tau-airline-gpt-4o")] * 2)
    assert report.base.pass_k == pytest.approx((0.420, 0.273, 0.220, 0.200), abs=5e-4)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_planted_change_in_a_recording_is_one_confirmed_finding(framework):
    def cohort(side):
        files = sorted((RECORDINGS / framework).glob(f"{side}.*"))
        return Cohort(
            ref=side, runs=runs_from_records([r for f in files for batch in read_file(f) for r in batch])
        )

    report = compare_cohorts(cohort("base"), cohort("head"))
    assert sorted(f.subject for f in report.findings) == ["issue_refund.amount", "reporter", "search"]
    assert len(confirmed(report)) == 3
    assert (report.matching.matched, report.matching.total, report.validity) == (4, 4, ())


def test_a_report_does_not_depend_on_the_order_of_the_runs():
    sides = [FLAKY.cohort("base", 4), FLAKY.but(changed=(1,), pass_rate=0.4).cohort("head", 4)]
    shuffled = [
        Cohort(ref=side.ref, runs=random.Random(0).sample(side.runs, len(side.runs))) for side in sides
    ]
    one, other = (
        [(f.id, f.p_value, f.summary) for f in compare_cohorts(*pair).findings] for pair in (sides, shuffled)
    )
    assert one == other != []


_NUMBERS = st.none() | st.floats() | st.integers(-(10**30), 10**30)
_TEXTS = st.sampled_from(["", "a", "2026-01-02T03:04:05Z", "2026-99-99", "/w/x", "\x00\ud800"])
_JSON = st.recursive(
    _NUMBERS | st.booleans() | _TEXTS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "command", "x y"]), inner)
    ),
    max_leaves=4,
)
_STEPS = st.builds(
    Step,
    kind=st.sampled_from(["llm", "tool", "tool", "agent", "retrieval", "other"]),
    name=st.sampled_from(["", "bash", "search"]),
    arguments=_JSON,
    is_error=st.booleans(),
    parent=st.none() | st.integers(-1, 5),
    parallel=st.none() | st.integers(0, 1),
    skill=st.none() | st.just("pdf"),
    response_id=st.none() | _TEXTS,
)
_RUNS = st.builds(
    lambda steps, **fields: run(*steps, **fields),
    st.lists(_STEPS, max_size=4),
    task=st.sampled_from("ab"),
    passed=st.none() | st.booleans(),
    output=st.none() | _TEXTS,
    cost_usd=_NUMBERS,
    duration_ms=_NUMBERS,
    scores=st.dictionaries(st.just("s"), st.floats()),
    incomplete=st.sampled_from([(), (), ("a parent span is missing",)]),
    workspace=st.none() | st.just("/w"),
    start_ns=st.none() | st.just(1_767_000_000 * 10**9),
)


@pytest.mark.filterwarnings("error")
@given(st.lists(_RUNS, min_size=1, max_size=4), st.lists(_RUNS, min_size=1, max_size=4), st.integers(1, 6))
def test_any_runs_give_a_report_with_distinct_ids_and_finite_numbers(base, head, times):
    report = compared(base * times, head * times)
    assert len({finding.id for finding in report.findings}) == len(report.findings)
    assert all(0 < finding.p_value <= 1 for finding in report.findings)
    assert "NaN" not in render(report, "json")
