import pytest
import yaml

from agentdiff.capture.worker.jobs import Observed, ToolCall
from agentdiff.runner.harnesses.suite.checks import failures
from agentdiff.runner.harnesses.suite.schema import Task

RUN = {
    "task": "refund",
    "input": "hi",
    "output": " Refunded 49.99. ",
    "tool_calls": [
        ToolCall("lookup", {"id": 1}),
        ToolCall(
            "refund", {"amount": 49.99, "on": "2026-01-02", "items": [{"sku": "a", "n": 1}, {"sku": "b"}]}
        ),
    ],
    "steps": 4,
    "input_tokens": 10,
    "output_tokens": 1,
    "cost_usd": 0.1 + 0.2,
    "directory": ".",
}


def failed(text, **changes):
    return failures(Task.model_validate({"id": "refund", **yaml.safe_load(text)}), Observed(**RUN | changes))


def reasons(text, **changes):
    return [failure.reason for failure in failed(text, **changes)]


def test_a_failure_is_named_by_its_key_and_never_by_a_value():
    text = "{expect: {forbidden_tools: lookup, max_steps: 1}, checks: [{type: output_equals, value: secret}]}"
    assert [failure.check for failure in failed(text)] == ["forbidden_tools", "max_steps", "output_equals"]


@pytest.mark.parametrize(
    ("passing", "failing"),
    [
        ("tools: [refund]", "tools: [refund, lookup]"),
        ("tools: [lookup, refund], mode: strict", "tools: [], mode: strict"),
        ("tools: [refund, lookup], mode: unordered", "tools: [refund], mode: unordered"),
        ("forbidden_tools: [delete]", "forbidden_tools: [lookup]"),
        ("args: {refund: {amount: 49.99}}", "args: {refund: {amount: 499.99}}"),
        ("args: {refund: {items: [{sku: b}]}}", "args: {refund: {items: [{sku: c}]}}"),
        ("args: {refund: {'on': 2026-01-02}}", "args: {delete: {}}"),
        ("max_steps: 4", "max_steps: 3"),
        ("max_tool_calls: 2", "max_tool_calls: 0"),
        ("max_cost_usd: 0.3", "max_cost_usd: 0.29"),
    ],
)
def test_each_expectation_passes_and_fails(passing, failing):
    assert reasons(f"expect: {{{passing}}}") == []
    assert len(reasons(f"expect: {{{failing}}}")) == 1


@pytest.mark.parametrize(
    ("kind", "passing", "failing"),
    [
        ("contains", "REFUNDED", "sorry"),
        ("not_contains", "sorry", "REFUNDED"),
        ("equals", "Refunded 49.99.", "refunded 49.99."),
        ("regex", r"\d+\.99", r"^\d"),
    ],
)
def test_each_output_check_passes_and_fails(kind, passing, failing):
    assert reasons(f"checks: [{{type: output_{kind}, value: '{passing}'}}]") == []
    assert len(reasons(f"checks: [{{type: output_{kind}, value: '{failing}'}}]")) == 1


def test_a_cost_budget_with_no_cost_data_never_passes():
    [reason] = reasons("expect: {max_cost_usd: 1000}", cost_usd=None)
    assert "no cost data" in reason


def test_arguments_that_were_not_recorded_are_not_called_wrong():
    [reason] = reasons("expect: {args: {refund: {amount: 1}}}", tool_calls=[ToolCall("refund", None)])
    assert "were not recorded" in reason
