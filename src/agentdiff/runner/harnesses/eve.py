"""Vercel's Eve: runs the app's own `eve eval`, and reads its report and its local traces."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean

import msgspec
from msgspec import Struct, field

from agentdiff.importers.outcomes.result import Result
from agentdiff.model.numbers import plural
from agentdiff.model.run import Run, Step
from agentdiff.model.tasks import is_selected
from agentdiff.project.config import current_project
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.harnesses.reports import Case, case_records
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, RepeatContext
from agentdiff.runs.scan import runs_from_records
from agentdiff_collector.files import read_file
from agentdiff_collector.records import Record

_ENVIRONMENT = {
    # With NODE_ENV=test Eve swaps in mock models, and says nothing.
    "NODE_ENV": None,
    "EVE_TELEMETRY_DISABLED": "1",
    "EVE_TRACES": "on",
    "EVE_TRACES_MAX_TOTAL_BYTES": "off",
}


class _Shape(Struct, rename="camel"):
    pass


class _Assertion(_Shape):
    name: str = "assertion"
    key: str | None = None
    score: float | None = None


class _TraceContext(_Shape):
    trace_id: str


class _Call(_Shape):
    name: str = ""
    input: object = None


class _SkillLoad(_Shape):
    skill: str


class _Usage(_Shape):
    input_tokens: int | None = None
    cache_read_tokens: int | None = None
    output_tokens: int | None = None


class _Derived(_Shape):
    tool_calls: list[_Call] = []
    skill_loads: list[_SkillLoad] = []
    subagent_calls: list[_Call] = []
    usage: _Usage = field(default_factory=_Usage)


class _Attempt(_Shape):
    reply: str | None = None
    trace_contexts: list[_TraceContext] = []
    derived: _Derived = field(default_factory=_Derived)


class _Eval(_Shape):
    id: str
    verdict: str
    error: str | None = None
    assertions: list[_Assertion] = []
    result: _Attempt = field(default_factory=_Attempt)


class _Report(_Shape):
    results: list[_Eval]


@dataclass(frozen=True)
class Eve:
    command: Sequence[str]
    evaluator_paths: Sequence[str] = ()
    runs_tasks_concurrently: bool = True

    @property
    def identity(self) -> str:
        return shlex.join(self.command)

    def task_names(self, checkout: Checkout, patterns: Sequence[str]) -> list[str]:
        ids = _eval_ids(checkout.app_dir)
        return [*ids, *_rows(ids, patterns)]

    def prepare(self, this: RepeatContext) -> Invocation:
        command = [*self.command, *(flag for flag in ("--json", "--skip-report") if flag not in self.command)]
        if this.max_concurrency:
            command += ["--max-concurrency", str(this.max_concurrency)]
        # Eve would add the filter's evals to those that the user's own command names.
        if this.tasks and self.command[-1] == "eval":
            command += _selected_files(this)
        return Invocation(command=command, env=_ENVIRONMENT)

    def finish(self, this: RepeatContext, finished: Finished) -> Outcome:
        report = _last_report(finished.stdout.read_text(errors="replace"))
        if report is None or finished.exit_status not in (0, 1):
            return Outcome(crashed=True)
        # An app with an exporter of its own has sent these traces already.
        sent = {trace_id for run in finished.runs for trace_id in run.trace_ids}
        cases = [_case(each) for each in report.results if each.verdict != "skipped"]
        spans = _local_spans(this.app_dir, sent)
        # Other traces are a judge's, or a skipped eval's.
        wanted = {trace_id for case in cases for trace_id in case.trace_ids}
        local = [
            run
            for run in runs_from_records(spans, prices=current_project().prices)
            if not wanted.isdisjoint(run.trace_ids)
        ]
        kept = {trace_id for run in local for trace_id in run.trace_ids}
        spans = [span for span in spans if span.trace_id in kept]
        records, untraced = case_records(cases, [*finished.runs, *local])
        note = f"Eve left no traces of {plural(untraced, 'eval')}, so their steps were read from its report."
        return Outcome(records=[*spans, *records], notes=[note] if untraced else [], crashed=False)


def eve_harness(command: Sequence[str], app_dir: Path) -> Eve | None:
    if command:
        words = [Path(word).name.partition("@")[0] for word in command]
        return Eve(command) if ("eve", "eval") in pairwise(words) else None
    if any(app_dir.glob("evals/evals.config.*")) and any(app_dir.glob("evals/**/*.eval.ts")):
        return Eve(["eve", "eval"])
    return None


def _selected_files(this: RepeatContext) -> list[str]:
    """Eve takes whole ids and directories. An id is a file's path, and then a row's number if it has rows."""
    ids = _eval_ids(this.app_dir)
    return [each for each in ids if is_selected(each, this.tasks)] + _rows(ids, this.tasks)


def _eval_ids(app_dir: Path) -> list[str]:
    folder = app_dir / "evals"
    files = folder.rglob("*.eval.ts")
    return sorted(path.relative_to(folder).as_posix().removesuffix(".eval.ts") for path in files)


def _rows(ids: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if pattern.rpartition("/")[0] in ids]


def _last_report(output: str) -> _Report | None:
    """The app's own logging comes before the report, and may be JSON too."""
    for start in reversed([found.start() for found in re.finditer(r"^\{", output, re.MULTILINE)]):
        try:
            return msgspec.convert(json.JSONDecoder().raw_decode(output, start)[0], _Report)
        except ValueError:
            continue
    return None


def _local_spans(app_dir: Path, sent: set[str]) -> list[Record]:
    folders = (folder for folder in sorted(app_dir.glob(".eve/traces/v1/*")) if folder.name not in sent)
    files = (file for folder in folders for file in sorted(folder.rglob("*.otlp.json")))
    return [record for file in files for batch in read_file(file) for record in batch]


def _case(each: _Eval) -> Case:
    scores = defaultdict(list)
    for assertion in each.assertions:
        if assertion.score is not None:
            scores[assertion.key or assertion.name].append(assertion.score)
    derived = each.result.derived
    # A subagent is invoked through a tool of the same name, which is not a second call.
    subagents = {call.name for call in derived.subagent_calls}
    steps = [
        *(Step(kind="tool", name=load.skill, skill=load.skill) for load in derived.skill_loads),
        *(
            Step(kind="tool", name=call.name, arguments=call.input)
            for call in derived.tool_calls
            if call.name not in subagents
        ),
        *(Step(kind="agent", name=call.name) for call in derived.subagent_calls),
    ]
    return Case(
        # "scored" is a soft assertion under its threshold, which Eve does not count as a failure either.
        result=Result(
            task=each.id,
            passed=each.verdict != "failed",
            scores={name: mean(values) for name, values in scores.items()},
            error=each.error,
        ),
        trace_ids=[context.trace_id for context in each.result.trace_contexts],
        untraced=Run(
            task=each.id,
            steps=steps,
            output=each.result.reply,
            input_tokens=derived.usage.input_tokens,
            cache_read_tokens=derived.usage.cache_read_tokens,
            output_tokens=derived.usage.output_tokens,
        ),
    )
