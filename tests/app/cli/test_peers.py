import json

import pytest


def results(path, cost):
    """A results file of tracediff, with one repeat of one task."""
    repeat = {"passed": True, "tool_calls": [{"name": "refund", "args": {}}], "metrics": {"cost_usd": cost}}
    path.write_text(
        json.dumps(
            {
                "tracediff_version": "0.2.0",
                "suite": "s",
                "suite_hash": "0",
                "tasks": {"a": {"repeats": [repeat] * 3}},
            }
        )
    )
    return path


@pytest.mark.parametrize(
    ("cost", "flags", "status"),
    [
        (0.024, [], 1),
        (0.024, ["--fail-on", "regressions"], 1),
        (0.024, ["--fail-on", "none"], 0),
        (0.024, ["--no-fail-on-regression"], 0),
        (0.024, ["--cost-tolerance", 2.4], 0),
        (0.012, [], 0),
        (0.012, ["--cost-tolerance", 1.1], 1),
        (0.012, ["--max-cost-delta", 10], 1),
        (None, ["--max-cost-delta", 10], 3),
    ],
)
def test_tracediffs_cost_gate_keeps_its_meaning(cli, tmp_path, cost, flags, status):
    done = cli("diff", results(tmp_path / "a.json", 0.01), results(tmp_path / "b.json", cost), *flags)
    assert done.returncode == status, done.stdout + done.stderr


def test_tracediffs_json_flag_names_a_file(cli, tmp_path):
    cli("diff", results(tmp_path / "a.json", 1), results(tmp_path / "b.json", 1), "--json", "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["matching"]["matched"] == 1


@pytest.mark.parametrize(
    ("arguments", "ours"),
    [
        (["record", "agent:run"], "agentdiff exec"),
        (["approve"], "--update-baseline"),
        (["a.json", "b.json", "--pr=7"], "--format markdown"),
        (["run", "--base", "main", "--no-color"], "NO_COLOR"),
        (["run", "--install-mode", "safe"], "scripts-off"),
        (["score", "a.jsonl", "b.jsonl", "--pass-threshold", "80"], "--max-divergence"),
    ],
)
def test_a_peers_command_or_flag_names_ours(cli, arguments, ours):
    done = cli(*arguments)
    assert done.returncode == 2 and ours in done.stderr
