import json

import pytest

from agentdiff.api.sources import runs_in
from agentdiff.model.errors import AgentdiffError


def tracediff_file(amount, suite_hash="e3831163dc91"):
    repeat = {
        "passed": amount == 49.99,
        "failures": [],
        "tool_sequence": ["issue_refund"],
        "tool_calls": [{"name": "issue_refund", "args": {"amount": amount}}],
        "metrics": {"steps": 3, "tool_calls": 1, "tokens_in": 340, "tokens_out": 0, "cost_usd": 0.0},
        "output": "Remboursé.",
    }
    tasks = {"refund": {"pass_rate": 1.0, "repeats": [repeat] * 3}}
    return json.dumps(
        {"tracediff_version": "0.2.0", "suite_hash": suite_hash, "tasks": tasks}, ensure_ascii=False
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tracediffs_file_is_read_and_its_zeros_are_unknown(tmp_path, encoding):
    (tmp_path / "a.json").write_text(tracediff_file(49.99), encoding=encoding)
    runs = runs_in(tmp_path / "a.json")
    assert [(run.output, run.input_tokens, run.cost_usd) for run in runs] == [("Remboursé.", 340, None)] * 3


@pytest.mark.parametrize(("suite_hash", "red"), [("e3831163dc91", True), ("another", False)])
def test_two_files_are_red_unless_their_suites_differ(cli, tmp_path, suite_hash, red):
    (tmp_path / "a.json").write_text(tracediff_file(49.99))
    (tmp_path / "b.json").write_text(tracediff_file(499.99, suite_hash))
    done = cli("diff", "a.json", "b.json")
    assert "issue_refund args drifted: amount: 49.99 -> 499.99" in done.stdout
    assert ("RED" in done.stdout, "The suite differs" in done.stdout) == (red, not red)
    assert (done.returncode == 1) == red


def test_a_cut_file_is_named(tmp_path):
    (tmp_path / "a.json").write_text(tracediff_file(1)[:-9])
    with pytest.raises(AgentdiffError, match="damaged result file"):
        runs_in(tmp_path / "a.json")
