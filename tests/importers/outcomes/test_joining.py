import pytest

from agentdiff.importers.outcomes.joining import join
from agentdiff.importers.outcomes.junit import junit_rows
from agentdiff.importers.outcomes.rows import Row
from agentdiff.model.run import Run


def run(key, task="refund", **more):
    return Run(key=key, run_id=f"id-{key}", task=task, trace_ids=(key,), start_ns=ord(key), **more)


def row(name, passed=True, **more):
    return Row(place="line 2", names=(name,) if name else (), passed=passed, **more)


def outcomes(rows, runs):
    return {record.trace_id: record.attributes["agentdiff.passed"] for record in join(rows, runs).records}


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("evals/test_shop.py::TestBilling::test_refund[large]", "test_refund[large]"),
        ("large", "test_refund[large]"),
        ("test_refund", "test_refund"),
        ("refund-order", "test_refund_order"),
        ("refunds an order", "shop &gt; refunds an order"),
    ],
)
def test_a_junit_test_finds_its_task(task, name):
    rows = junit_rows(
        f'<testsuite><testcase classname="evals.test_shop.TestBilling" name="{name}"/></testsuite>'
    )
    assert outcomes(rows, [run("a", task), run("b", "other")]) == {"a": True}


def test_a_row_finds_its_run_by_id_or_prompt():
    runs = [run("a"), run("b"), run("c", "<id> please", prompt="A-100 please")]
    rows = [row("", False, run_id="id-b"), row("", run_id="a"), row("", prompt="A-100  please")]
    assert outcomes(rows, runs) == {"a": True, "b": False, "c": True}


def test_the_rows_of_a_task_go_to_its_runs_in_order():
    assert outcomes([row("refund"), row("refund", False)], [run("b"), run("a")]) == {"a": True, "b": False}


def test_one_verdict_is_not_copied_to_every_repeat():
    runs = [run("a", repeat="1"), run("b", repeat="2"), run("c", repeat="2")]
    assert outcomes([row("refund")], runs) == {"b": True, "c": True}
    assert join([row("refund")], runs).remarks(show_values=True) == ["1 run got no result."]


def test_a_run_with_several_verdicts_passes_only_if_all_do():
    assert outcomes([row("refund", False), row("refund")], [run("a")]) == {"a": False}


def test_more_rows_than_runs_are_not_guessed_at():
    joined = join([row("refund")] * 3, [run("a"), run("b")])
    assert (joined.records, len(joined.ambiguous)) == ([], 3)


def test_unmatched_rows_are_named_but_a_prompt_is_not_published():
    joined = join([row("refund"), row("lost"), row("Refund Ada's order")], [run("a")])
    assert joined.remarks(show_values=False) == ["2 results matched no run: lost (line 2), line 2."]
    assert "Ada" in joined.remarks(show_values=True)[0]
