import json

import pytest
from msgspec.structs import replace

from tests.support.runs import fill, run_spans

NO_TOKENS = {"gen_ai.usage.input_tokens": None, "gen_ai.usage.output_tokens": None}


def problems(cli, tmp_path, runs):
    fill(tmp_path / ".agentdiff", [span for spans in runs for span in spans])
    return {problem["kind"]: problem for problem in json.loads(cli("doctor", "--format", "json").stdout)}


def test_a_healthy_store_has_no_problems(cli, tmp_path):
    assert problems(cli, tmp_path, [run_spans(at=at) for at in range(3)]) == {}
    assert "No problems" in cli("doctor").stdout


@pytest.mark.parametrize(
    ("fault", "kind", "cure"),
    [
        ({"ref": None}, "no_ref", "agentdiff.ref"),
        ({"task": None}, "no_task", "agentdiff.task"),
        ({"tool": {"gen_ai.tool.call.arguments": None}}, "no_arguments", "CAPTURE_MESSAGE_CONTENT=true"),
        ({"chat": NO_TOKENS}, "no_tokens", "include_usage"),
        ({"chat": {"gen_ai.request.model": "in-house"}}, "no_price", "[prices."),
        ({"root": {"agentdiff.passed": None}}, "no_outcome", "agentdiff.passed"),
    ],
)
def test_each_fault_is_named_alone_with_its_cure(cli, tmp_path, fault, kind, cure):
    found = problems(cli, tmp_path, [run_spans(at=at, **fault) for at in range(3)])

    assert list(found) == [kind]
    assert cure in found[kind]["cure"]


def test_a_request_that_failed_is_not_expected_to_have_tokens(cli, tmp_path):
    failed = run_spans(at=3, chat=NO_TOKENS | {"error.type": "429"})

    assert "no_tokens" not in problems(cli, tmp_path, [failed, *(run_spans(at=at) for at in range(3))])


def test_an_unknown_dialect_is_named_by_its_scope(cli, tmp_path):
    homemade = replace(run_spans()[0], name="ask", attributes={"acme.llm.prompt_tokens": 5})

    found = problems(cli, tmp_path, [[homemade]])

    assert list(found) == ["unknown_dialect"]
    assert "test.agent" in found["unknown_dialect"]["summary"]


def test_a_fixed_session_id_points_to_run_by(cli, tmp_path):
    runs = [run_spans(ref, at=at, root={"session.id": "default"}) for ref in "ab" for at in range(3)]

    assert "--run-by trace" in problems(cli, tmp_path, runs)["fixed_session"]["cure"]
    assert "No problems" in cli("doctor", "--run-by", "trace").stdout


def test_our_own_plugins_spans_are_no_unknown_dialect(cli, tmp_path):
    spans = run_spans()
    origin = replace(spans[0].origin, scope_name="agentdiff")
    test = replace(spans[0], origin=origin, name="test", attributes={"test.case.name": "test_refund"})

    assert list(problems(cli, tmp_path, [[test]])) == ["nothing_traced"]
