import json
import os

import pytest

from agentdiff import load_trace
from agentdiff.importers.run_spans import records_of_run
from agentdiff_collector.otlp.encode import requests_of, to_json
from tests.support.places import FRAMEWORKS, RECORDINGS, needs_shared
from tests.support.runs import fill, run_spans
from tests.support.traces import (
    LOOKUP,
    REFUND,
    REPLY,
    TENFOLD,
    TIMEOUT,
    agentdelta_file,
    call,
    run,
    says,
    trace_data,
    trace_file,
)

GATE = "--fail-on-regression"
LOOSE = ("--max-loops", 1, "--allow-identical-loops", "--max-cost-delta", 30)


@pytest.fixture
def files(tmp_path):
    trace_file(tmp_path / "base.json", LOOKUP, REFUND, REPLY, cost=0.010)
    trace_file(tmp_path / "tenfold.json", LOOKUP, TENFOLD, REPLY, cost=0.010)
    trace_file(tmp_path / "retries.json", TIMEOUT, TIMEOUT, LOOKUP, REFUND, REPLY, cost=0.013)
    trace_file(tmp_path / "free.json", LOOKUP, REFUND, REPLY)
    return tmp_path


def otlp_file(path, *runs):
    records = [record for one in runs for record in records_of_run(one)]
    path.write_text("\n".join(map(to_json, requests_of(records))))
    return path


def test_the_table_marks_the_fork_and_shows_the_values(cli, files):
    done = cli("diff", "base.json", "tenfold.json")
    assert done.returncode == 0
    assert "Fork at step 2: refund is given other arguments: amount: 49.99 → 499.99" in done.stdout
    assert "▶ 2 2 ~ changed refund amount: 49.99 → 499.99" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("candidate", "flags", "status"),
    [
        ("base.json", (GATE, "--max-divergence", 0.3, "--max-loops", 0, "--max-cost-delta", 10), 0),
        ("retries.json", (), 0),
        ("retries.json", (GATE,), 1),
        ("retries.json", (GATE, *LOOSE), 0),
        ("retries.json", (GATE, *LOOSE, "--max-divergence", 0.2), 1),
        ("retries.json", (GATE, *LOOSE, "--max-recovery-ratio", 0.5), 1),
        ("retries.json", (GATE, *LOOSE, "--max-wasted-effort", 0.3), 1),
        ("retries.json", (GATE, *LOOSE, "--max-tool-repeats", 2), 1),
        ("tenfold.json", (GATE,), 1),
        ("tenfold.json", (GATE, "--allow-changed-arguments"), 0),
        ("tenfold.json", ("--fail-on", "regression"), 1),
        ("tenfold.json", ("--fail-on", "never"), 0),
        ("tenfold.json", ("--exit-code",), 1),
        ("base.json", ("--exit-code", "--format", "rich", "--explain", "--tree"), 0),
        ("free.json", (GATE,), 3),
    ],
)
def test_the_exit_status_follows_the_gates(cli, files, candidate, flags, status):
    assert cli("base.json", candidate, *flags).returncode == status


def test_a_loop_is_given_with_its_length_and_the_rules_can_be_chosen(cli, files):
    assert "The candidate loops from step 1: lookup ×2" in cli("base.json", "retries.json").stdout
    assert "step 1: lookup ×3" in cli("base.json", "retries.json", "--no-peer-rules", "--format", "pr").stdout


def test_a_cost_limit_that_the_user_set_needs_a_cost(cli, files):
    default = cli("free.json", "free.json", GATE)
    assert default.returncode == 0 and "cost is unavailable" in default.stdout
    assert cli("free.json", "free.json", GATE, "--max-cost-delta", 10).returncode == 3


def test_json_has_the_fields_of_both_peers(cli, files):
    report = json.loads(cli("base.json", "retries.json", "--format", "json").stdout)
    assert (report["trajectory_divergence_index"], report["passed"]) == (0.25, False)
    assert [violation["code"] for violation in report["violations"]] == ["loops", "tool_loop", "cost_spike"]
    assert [step["status"] for step in report["steps"]] == ["added", "added", "match", "match", "match"]
    assert report["step_diffs"][0]["diff_status"] == "added"
    assert (report["summary"]["fork_step"], report["fork_point"]["step_b"]) == (1, 1)


@pytest.mark.parametrize("format", ["json", "markdown"])
def test_posted_formats_hold_no_values_unless_asked(cli, tmp_path, format):
    def secrets(word):
        paid = call("pay", json.dumps({word: word}), to=word, shares={f"{word}@example.com": 1})
        steps = [says(f"About {word}"), paid, call(word[:3], error=word, note=word)]
        return run(*steps, task=word, task_source="prompt", prompt=word, output=f"Paid {word}")

    paths = [
        otlp_file(tmp_path / f"{n}.jsonl", secrets(word)) for n, word in enumerate(("oneSECRET", "twoSECRET"))
    ]
    assert "SECRET" not in cli(*paths, "--format", format).stdout
    assert "twoSECRET" in cli(*paths, "--format", format, "--show-values").stdout


def test_markdown_folds_the_steps_away_and_fits_in_a_comment(cli, tmp_path):
    base = trace_file(tmp_path / "a.json", *(call("read", page=n) for n in range(900)))
    head = trace_file(tmp_path / "b.json", *(call("write", page=n) for n in range(900)))
    text = cli(base, head, "--format", "pr", "--show-values").stdout
    assert "<details>" in text and "**(fork)**" in text and "more rows" in text
    assert len(text) < 65_536


def test_hostile_text_stays_text(cli, files):
    hostile = trace_file(files / "hostile.json", call("[red]</details>|\x1b[2J@ana", note="\x1b]0;x\x07"))
    assert "\x1b" not in cli("base.json", hostile).stdout
    markdown = cli("base.json", hostile, "--format", "markdown", "--show-values").stdout
    assert markdown.count("</details>") == 1 and "@ana" not in markdown


def test_long_stretches_of_matches_are_shortened_unless_asked(cli, tmp_path):
    path = trace_file(tmp_path / "a.json", *(call("read", page=n) for n in range(30)))
    assert "26 more that match" in cli(path, path).stdout
    assert cli(path, path, "--show-matches").stdout.count("= match") == 30


def test_reports_go_to_files(cli, files):
    done = cli(
        "base.json", "retries.json", "--output-file", "out/a.txt", "--report-json", "a.json", "--md", "a.md"
    )
    assert done.stdout == "" and "Regression" in done.stderr
    assert "Regression" in (files / "out/a.txt").read_text() and "<details>" in (files / "a.md").read_text()
    assert json.loads((files / "a.json").read_text())["candidate_id"] == "retries"


def test_stored_runs_are_named_by_their_ids_and_mix_with_files(cli, files):
    spans = [run_spans(amount=n, root={"agentdiff.run_id": f"run-{n}"}) for n in (5, 50)]
    fill(files / ".agentdiff", *spans)
    assert "amount: 5 → 50" in cli("diff", "run-5", "run-50").stdout
    assert cli("diff", "run-5", "base.json", "--exit-code").returncode == 1


def test_agentdelta_files_fork_at_their_own_step_numbers(cli, tmp_path):
    def weather(name, result):
        nodes = [
            ("start", "Weather?"),
            ("llm", "Looking."),
            ("tool_call", "get(city='Oslo')"),
            ("tool_return", result),
        ]
        return agentdelta_file(tmp_path / name, nodes)

    report = json.loads(cli(weather("a.jsonl", "3C"), weather("b.jsonl", "30C"), "--json").stdout)
    assert (report["run_id_a"], report["fork_point"]["step_a"]) == ("a", 4)


def test_files_of_many_runs_are_compared_as_cohorts_unless_a_task_picks_one(cli, tmp_path):
    for name, refund in (("a", REFUND), ("b", TENFOLD)):
        otlp_file(
            tmp_path / f"{name}.jsonl", *[run(refund, repeat=str(n)) for n in range(4)], run(REPLY, task="hi")
        )
    report = json.loads(cli("a.jsonl", "b.jsonl", "--json").stdout)
    assert report["findings"][0]["subject"] == "refund.amount"
    pair = report["findings"][0]["pair"]
    assert "amount: 49.99 → 499.99" in cli("diff", pair["base_run"], pair["head_run"]).stdout
    assert cli("a.jsonl", "b.jsonl", "--fail-on", "drift").returncode == 1
    assert cli("a.jsonl", "b.jsonl", GATE).returncode == 1
    assert "No fork" in cli("a.jsonl", "b.jsonl", "--task", "hi").stdout


@needs_shared
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_real_recordings_fork_at_the_tenfold_refund(cli, framework):
    for path in (RECORDINGS / framework).glob("*.*.*"):
        assert cli("ingest", path).returncode == 0
    query = "select min(run_key) as key from runs where task like 'Refund%' group by ref order by ref"
    keys = [row["key"] for row in json.loads(cli("sql", query, "--format", "json").stdout)]
    assert "issue_refund is given other arguments: amount: 49.99 → 499.99" in cli("diff", *keys).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("base.json", "absent.json"), "absent.json: No such file"),
        (("diff", "base.json", "nobody"), "'nobody' is no file"),
        (("base.json",), "give a baseline and a candidate"),
        (("base.json", "other.json"), "trace_id, agent_name, task_input and steps"),
        (("base.json", "empty.json"), "empty.json"),
        (("base.json", "base.json", "--format", "pdf"), "no format 'pdf'"),
        (("base.json", "base.json", "--max-divergence", "nan"), "must be 0 or more"),
        (("base.json", "base.json", "--adapter", "zipkin"), "unknown adapter"),
        (("base.json", "base.json", "--scenario", "x"), "no [scenario.x]"),
        (("base.json", "base.json", "--task", "x"), "no such task"),
        (("base.json", "--baseline", "absent.json"), "--update-baseline"),
    ],
)
def test_bad_input_is_status_2_with_its_cause(cli, files, arguments, message):
    (files / "other.json").write_text('{"hello": "world"}')
    (files / "empty.json").write_text("")
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


class TestSettings:
    THEIRS = """
        [compare]
        detect_loops = true
        strict_tool_signatures = false
        [adapter]
        name = "auto"
        [cli]
        format = "json"
        baseline = "base.json"
        max_loops = 1
        max_divergence = 0.3
        max_cost_delta = 50.0
        max_recovery_ratio = 1.5
        stale_baseline_days = 30
        [assertions]
        allow_loops = false
        [invariants]
        fail_on_identical_loops = false
        [scenario.lenient]
        mode = "statistical"
        sample_runs = 5
        [scenario.lenient.tolerances]
        divergence_ceiling = 0.35
        [scenario.tight.hard_invariants]
        max_tool_repeats = 1
    """

    def test_agent_trajectory_diffs_file_loads_and_flags_win(self, cli, files):
        (files / "agentdiff.toml").write_text(self.THEIRS)
        done = cli("retries.json", GATE)
        assert (done.returncode, json.loads(done.stdout)["baseline_id"]) == (0, "base")
        assert cli("base.json", "retries.json", GATE, "--max-cost-delta", 10).returncode == 1
        assert cli("base.json", "retries.json", GATE, env={"AGENTDIFF_MAX_LOOPS": 0}).returncode == 1
        assert cli("base.json", "retries.json", GATE, "--scenario", "tight").returncode == 1

    def test_our_own_keys_win_over_its_table(self, cli, files):
        (files / "ci.toml").write_text("fail_on_regression = true\nmax_divergence = 0.1\n" + self.THEIRS)
        assert cli("base.json", "retries.json", "--config", "ci.toml").returncode == 1

    def test_a_misspelt_key_is_an_error(self, cli, files):
        (files / "agentdiff.toml").write_text("[cli]\nmax_lops = 1\n")
        done = cli("base.json", "base.json")
        assert done.returncode == 2 and "cli.max_lops" in done.stderr

    def test_an_old_baseline_earns_a_warning(self, cli, files):
        os.utime(files / "base.json", (0, 0))
        assert "days ago" in cli("base.json", "free.json", "--stale-days", 30).stderr


class TestEnvelope:
    @pytest.fixture
    def envelope(self, files):
        runs = [
            trace_data(
                LOOKUP, REFUND, *[call("note", n=n) for n in range(extra)], call("log", seq=extra), cost=0.01
            )
            for extra in (0, 1, 2)
        ]
        (files / "envelope.json").write_text(
            json.dumps({"kind": "agentdiff_baseline_envelope", "runs": runs})
        )

    @pytest.mark.parametrize(
        ("steps", "cost", "codes"),
        [
            ((LOOKUP, REFUND, call("log", seq=9)), 0.0115, []),
            ((LOOKUP, TENFOLD, call("log", seq=9)), 0.01, ["arguments"]),
            ((LOOKUP, REFUND, call("log", seq=0)), 0.02, ["cost_spike"]),
            ((LOOKUP,), 0.01, ["divergence", "step_count_band"]),
        ],
    )
    def test_a_candidate_may_vary_as_much_as_the_baseline_runs_do(
        self, cli, files, envelope, steps, cost, codes
    ):
        report = json.loads(
            cli("envelope.json", trace_file(files / "c.json", *steps, cost=cost), "--json").stdout
        )
        assert [violation["code"] for violation in report["violations"]] == codes

    def test_rotation_keeps_the_latest_runs(self, cli, files, envelope):
        trace_file(files / "new.json", LOOKUP, REFUND, call("log", seq=9), cost=0.01)
        assert cli("new.json", "--baseline", "envelope.json", "--update-baseline").returncode == 0
        kept = json.loads((files / "envelope.json").read_text())["runs"]
        assert [one["steps"][-1]["arguments"]["seq"] for one in kept] == [1, 2, 9]


class TestRotation:
    @staticmethod
    def rotate(cli, folder, steps, *flags, cost=None):
        trace_file(folder / "new.json", *steps, cost=cost)
        done = cli("new.json", "--baseline", "kept/baseline.json", *flags)
        return len(load_trace(folder / "kept/baseline.json").steps), done

    STEPS = tuple(call(f"tool_{n}") for n in range(30))

    def test_by_hand_only_a_passing_run_replaces_the_baseline(self, cli, tmp_path):
        assert self.rotate(cli, tmp_path, self.STEPS[:20], "--update-baseline")[0] == 20
        assert self.rotate(cli, tmp_path, self.STEPS[:21])[0] == 20
        assert self.rotate(cli, tmp_path, self.STEPS[:2], "--update-baseline")[0] == 20
        assert self.rotate(cli, tmp_path, self.STEPS[:21], "--update-baseline")[0] == 21

    def test_auto_follows_every_passing_run_and_reports_the_whole_drift(self, cli, tmp_path):
        self.rotate(cli, tmp_path, self.STEPS[:20], "--update-baseline")
        for length in (25, 30):
            kept, done = self.rotate(cli, tmp_path, self.STEPS[:length], "--baseline-rotation", "auto")
            assert kept == length
        assert "is 0.200" in done.stderr

    def test_staged_steps_cannot_add_up_past_the_drift_limit_until_a_person_approves(self, cli, tmp_path):
        self.rotate(cli, tmp_path, self.STEPS[:20], "--update-baseline")
        staged = ("--baseline-rotation", "staged", "--max-drift", 0.05)
        assert [self.rotate(cli, tmp_path, self.STEPS[:n], *staged)[0] for n in (21, 22, 23, 24)] == [
            21,
            22,
            22,
            22,
        ]
        self.rotate(cli, tmp_path, self.STEPS[:24], "--update-baseline")
        assert self.rotate(cli, tmp_path, self.STEPS[:25], *staged)[0] == 25

    def test_staged_costs_cannot_creep_either(self, cli, tmp_path):
        self.rotate(cli, tmp_path, [LOOKUP], "--update-baseline", cost=1.0)
        for cost in (1.08, 1.16):
            self.rotate(cli, tmp_path, [LOOKUP], "--baseline-rotation", "staged", cost=cost)
        assert load_trace(tmp_path / "kept/baseline.json").cost_usd == 1.08

    def test_a_tenfold_refund_is_not_staged_even_where_the_gate_allows_it(self, cli, tmp_path):
        self.rotate(cli, tmp_path, [LOOKUP, REFUND], "--update-baseline")
        self.rotate(
            cli, tmp_path, [LOOKUP, TENFOLD], "--baseline-rotation", "staged", "--allow-changed-arguments"
        )
        assert load_trace(tmp_path / "kept/baseline.json").steps[1].arguments == {"amount": 49.99}
