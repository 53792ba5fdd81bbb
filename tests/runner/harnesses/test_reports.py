"""What is made of Eve's and promptfoo's reports. The real packages run in test_examples.py."""

import json
import re

import pytest

from agentdiff.importers.run_spans import records_of_run
from agentdiff.model.run import Run, Step
from agentdiff.runner.harnesses import choose_harness
from agentdiff.runner.process.harness import Finished, RepeatContext
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.otlp.encode import requests_of, to_json

SPANS = records_of_run(
    Run(task="", task_source="agent", agent="shop", steps=[Step(kind="tool", name="refund")])
)
TRACE = SPANS[0].trace_id


@pytest.fixture
def app(repository, tmp_path):
    def prepare(files, *command, tasks=()):
        repository.write(files)
        unused = {
            "suite": None,
            "agent": None,
            "split": None,
            "results": None,
            "allow_holdout_overrun": False,
        }
        harness = choose_harness(command=command, app_dir=repository.path, **unused)
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:1", "NODE_ENV": "test"}
        places = {"root": repository.path, "app_dir": repository.path, "scratch": tmp_path}
        return harness, RepeatContext(**places, ref="v1", repeat="1", tasks=tasks, python="python", env=env)

    return prepare


def finish(harness, this, stdout="", exported=(), status=1):
    log = this.scratch / "stdout"
    log.write_text(stdout)
    outcome = harness.finish(
        this, Finished(exit_status=status, stdout=log, stderr=log, runs=runs_from_records(exported))
    )
    return outcome, {run.task: run for run in runs_from_records([*exported, *outcome.records])}


EVE = {f"evals/{name}.ts": "" for name in ("evals.config", "billing/refund.eval", "rows.eval", "smoke.eval")}


def test_an_eve_app_needs_no_command_and_gets_the_task_filter(app):
    harness, this = app(EVE, tasks=("refund", "rows/0002"))
    invocation = harness.prepare(this)
    assert invocation.command == ["eve", "eval", "--json", "--skip-report", "billing/refund", "rows/0002"]
    assert "NODE_ENV" not in invocation.environment(this)


@pytest.mark.parametrize("exported", [[], SPANS], ids=["local traces", "its own exporter too"])
def test_eves_verdicts_are_joined_to_its_traces(app, exported):
    [request] = requests_of(SPANS)
    harness, this = app({**EVE, f".eve/traces/v1/{TRACE}/segments/1.otlp.json": to_json(request)})
    results = [
        {
            "id": "billing/refund",
            "verdict": "scored",
            "assertions": [{"name": "judge.boolean [tone]", "key": "tone", "score": 0.4}],
            "result": {"traceContexts": [{"traceId": TRACE}]},
        },
        {
            "id": "smoke",
            "verdict": "failed",
            "result": {"derived": {"toolCalls": [{"name": "search", "input": {}}]}},
        },
        {"id": "rows/0001", "verdict": "skipped"},
    ]
    stdout = f'[eve] ready\n{{"level": "info"}}\n{json.dumps({"results": results}, indent=2)}\nbye\n'
    outcome, runs = finish(harness, this, stdout, exported)
    assert {
        task: (run.passed, run.scores, [call.name for call in run.tool_calls]) for task, run in runs.items()
    } == {
        "billing/refund": (True, {"tone": 0.4}, ["refund"]),
        "smoke": (False, {}, ["search"]),
    }
    assert (outcome.crashed, len(outcome.notes)) == (False, 1)


@pytest.mark.parametrize("files", [EVE, {"promptfooconfig.yaml": ""}])
def test_a_harness_that_leaves_no_report_has_crashed(app, files):
    assert finish(*app(files), stdout="Error: bad config")[0].crashed


def test_promptfoos_tests_keep_their_names_wherever_they_stand(app):
    harness, this = app({}, "npx", "promptfoo@latest", "eval")
    rows = [
        {
            "success": False,
            "traceId": TRACE,
            "namedScores": {"tone": 0.5},
            "testCase": {"description": "refund"},
        },
        {"success": True, "tokenUsage": {"prompt": 7}, "cost": 0, "testCase": {"vars": {"q": "a"}}},
        {"success": True, "testCase": {"vars": {"q": "b"}}},
    ]

    def runs_of(rows):
        (this.scratch / "promptfoo.json").write_text(json.dumps({"results": {"results": rows}}))
        runs = finish(harness, this, exported=SPANS, status=100)[1]
        return {task: (run.passed, run.scores, run.input_tokens, run.cost_usd) for task, run in runs.items()}

    runs = runs_of(rows)
    assert "--no-cache" in harness.prepare(this).command
    assert runs == runs_of(rows[::-1])
    assert list(runs.values()) == [
        (False, {"tone": 0.5}, None, None),
        (True, {}, 7, None),
        (True, {}, None, None),
    ]


def test_promptfoos_columns_keep_their_names_in_any_order(app):
    harness, this = app({}, "promptfoo", "eval", tasks=("refund (big) [small, a.txt]",))
    columns = [(model, prompt) for model in ("small", "large") for prompt in ("a.txt: Hi {{q}}", "terse")]

    def outcomes(order):
        rows = [
            {
                "success": model == "large",
                "promptIdx": at,
                "provider": {"id": model},
                "prompt": {"label": prompt},
                "testCase": {"description": "refund"},
            }
            for at, (model, prompt) in enumerate(order)
        ]
        (this.scratch / "promptfoo.json").write_text(json.dumps({"results": {"results": rows}}))
        return {task: run.passed for task, run in finish(harness, this)[1].items()}

    assert outcomes(columns) == outcomes(columns[::-1])
    assert outcomes(columns)["refund [large, a.txt]"]
    *_, flag, pattern = harness.prepare(this).command
    assert (flag, [bool(re.search(pattern, name)) for name in ("refund (big)", "refund")]) == (
        "--filter-pattern",
        [True, False],
    )
