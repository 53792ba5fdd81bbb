"""What a renderer of two runs is given, with the sentences and rows that the formats have in common."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from agentdiff.diff.align import AlignedStep, Change, PairComparison, describe, value_text
from agentdiff.diff.align.loops import loop_text
from agentdiff.diff.align.metrics import total_tokens
from agentdiff.diff.align.rows import number_of
from agentdiff.diff.line_diff import line_diff
from agentdiff.model import numbers
from agentdiff.model.run import Step
from agentdiff.model.text import one_line
from agentdiff.report.causes import ToldOrigin

_CONTEXT = 2
_CHANGES_SHOWN = 4
_LOOPS_SHOWN = 5
_WIDTH = 100


class Line(NamedTuple):
    """A row of the table of steps. One that stands for hidden rows has no step."""

    step: AlignedStep | None
    label: str
    details: Sequence[str] = ()
    is_fork: bool = False

    @property
    def numbers(self) -> list[str]:
        return (
            [str(number or "") for number in (self.step.step_a, self.step.step_b)] if self.step else ["", ""]
        )


@dataclass(frozen=True)
class PairView:
    report: PairComparison
    _: KW_ONLY
    show_values: bool
    show_matches: bool = False

    @property
    def verdict(self) -> str:
        report = self.report
        if report.violations:
            return f"Regression: {numbers.plural(len(report.violations), 'limit')} broken"
        if report.unjudged:
            return "Some limits could not be checked"
        has_cost = report.baseline.cost_usd and report.candidate.cost_usd
        return "Within the limits" + ("" if has_cost else "; cost is unavailable, so was not checked")

    @property
    def fork_description(self) -> str | None:
        if (fork := self.report.fork_point) is None:
            return None
        return fork.description if self.show_values else fork.description_without_values

    @property
    def fork_sentence(self) -> str:
        fork = self.report.fork_point
        if fork is None:
            has_steps = self.report.alignment.steps
            return "No fork: the runs take the same steps." if has_steps else "No steps to compare."
        if fork.step_a is None and fork.step_b is None:
            place = "at the end"
        elif fork.step_a is None or fork.step_b is None or fork.step_a == fork.step_b:
            place = f"at step {fork.step_a or fork.step_b}"
        else:
            place = f"at step {fork.step_a} of the baseline and {fork.step_b} of the candidate"
        return one_line(f"Fork {place}: {self.fork_description}")

    @property
    def tally(self) -> str:
        summary = self.report.alignment.summary
        counts = {word: f"{summary[word]} {word}" for word in ("matched", "changed", "added", "removed")}
        if setup_only := sum(
            row.status == "changed" and _matches(row) for row in self.report.alignment.steps
        ):
            counts["changed"] += f" ({setup_only} only in the model or system prompt)"
        return f"{', '.join(counts.values())}; similarity is {self.report.alignment.judge}"

    def setup_sentences(self) -> Iterator[str]:
        """A changed model or system prompt is said once here, and not at each request."""
        changes = Counter(
            (change.part, *(_setup(step, change) for step in (row.baseline_step, row.candidate_step)))
            for row in self.report.alignment.steps
            for change in {change.part: change for change in row.changes if _is_setup(row, change)}.values()
        )
        for (part, before, after), count in changes.most_common(_CHANGES_SHOWN):
            requests = f"In {numbers.plural(count, 'request')}"
            if part == "name":
                yield f"{requests}, model changed: {one_line(before, 80)} → {one_line(after, 80)}"
                continue
            yield f"{requests}, system prompt changed"
            differing = ToldOrigin("", "", line_diff(before, after) if self.show_values else ())
            shown, more = differing.first(_CHANGES_SHOWN, 2 * _WIDTH)
            yield from (f"  {line.sign} {one_line(line.text, 2 * _WIDTH)}" for line in shown)
            yield from [f"  {more}"] if more else []

    def loop_sentences(self) -> Iterator[str]:
        """The candidate's longest loops, each with its length."""
        loops = [loop for loop in self.report.loops_detected if loop["steps"]]
        for loop in sorted(loops, key=lambda loop: -loop["iterations"])[:_LOOPS_SHOWN]:
            start = number_of(self.report.candidate.steps[loop["start_index"]], loop["start_index"])
            yield one_line(f"The candidate loops from step {start}: {loop_text(loop)}")

    def lines(self) -> Iterator[Line]:
        """The table of steps. A stretch of matches shrinks to its ends, and what precedes `--at` folds."""
        fork, steps = self.report.fork_point, self.report.alignment.steps
        start = fork.row - _CONTEXT if fork and fork.chosen and not self.show_matches else 0
        if start > 1:
            differing = sum(not _matches(row) for row in steps[:start])
            yield Line(
                None, f"… {start:,} earlier steps", [f"{differing:,} differ; --show-matches lists them"]
            )
        rows = list(enumerate(steps))[start if start > 1 else 0 :]
        for matches, grouped in groupby(rows, lambda item: _matches(item[1])):
            stretch = list(grouped)
            hidden = len(stretch) - 2 * _CONTEXT if matches and not self.show_matches else 0
            for offset, (position, row) in enumerate(stretch):
                if hidden < 2 or not _CONTEXT <= offset < _CONTEXT + hidden:
                    shown = replace(row, status="match") if matches else row
                    is_fork = fork is not None and position == fork.row
                    yield Line(shown, one_line(self._label(row), 60), self._details(shown), is_fork)
                elif offset == _CONTEXT:
                    yield Line(None, f"… {hidden:,} more that match")

    def _label(self, row: AlignedStep) -> str:
        """A request names its model only in runs that use several."""
        return (replace(row, name="") if row.kind == "llm" and self._model_is_said_once else row).label

    @cached_property
    def _model_is_said_once(self) -> bool:
        a, b = (
            {s.name for s in run.steps if s.kind == "llm"}
            for run in (self.report.baseline, self.report.candidate)
        )
        return len(a) == len(b) == 1 and a != b

    def _details(self, row: AlignedStep) -> list[str]:
        if row.status == "changed":
            own = [change for change in row.changes if not _is_setup(row, change)]
            worst = sorted(own, key=lambda change: (change.part != "arguments", change.similarity))
            lines = list(dict.fromkeys(describe(change, show_values=self.show_values) for change in worst))
            rest = len(lines) - _CHANGES_SHOWN
            return [*lines[:_CHANGES_SHOWN], f"and {rest} more"] if rest > 1 else lines
        step = row.candidate_step or row.baseline_step
        assert step is not None
        if not self.show_values:
            return ["failed"] if step.is_error else []
        if step.kind == "llm" or step.arguments is None:
            content = one_line((step.output or "").removeprefix("{}"), _WIDTH)
        else:
            content = value_text(step.arguments, _WIDTH)
        failure = f" failed: {one_line(step.error or 'error', 60)}" if step.is_error else ""
        return [f"{content}{failure}".strip()]

    def metric_rows(self) -> list[tuple[str, str, str, str]]:
        """Each metric's name, its value in each run where it has one, and the comparison."""
        report = self.report
        a, b = report.baseline, report.candidate
        # Other tools write 0 where they were told nothing.
        costs = [numbers.dollars(run.cost_usd or None) for run in (a, b)]
        tokens = [numbers.count(total_tokens(run) or None) for run in (a, b)]
        durations = [numbers.duration(run.duration_ms or None) for run in (a, b)]
        new = sum(loop["type"] != "identical_call" for loop in report.new_loops)
        recovery = (str(report.baseline_recovery_steps), str(report.candidate_recovery_steps))
        return [
            ("divergence (TDI)", "", "", f"{report.trajectory_divergence_index:.3f}"),
            ("steps", f"{len(a.steps):,}", f"{len(b.steps):,}", ""),
            ("wasted effort (WEI)", f"{report.baseline_wei:.2f}", f"{report.candidate_wei:.2f}", ""),
            (
                "loops",
                str(report.baseline_loops),
                str(len(report.loops_detected)),
                f"{new} new" if new else "",
            ),
            ("recovery steps (RSR)", *recovery, f"{report.recovery_step_ratio:.2f}"),
            _compared("cost", costs, report.cost_delta_percentage),
            _compared("tokens", tokens, report.token_delta_percentage),
            _compared("duration", durations, report.latency_delta_percentage),
        ]


def _is_setup(row: AlignedStep, change: Change) -> bool:
    return row.kind == "llm" and change.part in ("name", "prompt")


def _setup(step: Step | None, change: Change) -> str:
    assert step is not None
    return (step.name if change.part == "name" else step.system_prompt) or "unknown"


def _matches(row: AlignedStep) -> bool:
    """Whether the steps match, apart from the model and the system prompt."""
    return row.status == "match" or (bool(row.changes) and all(_is_setup(row, c) for c in row.changes))


def _compared(name: str, sides: list[str], change: float | None) -> tuple[str, str, str, str]:
    return (
        name,
        sides[0],
        sides[1],
        "" if change is None or numbers.UNAVAILABLE in sides else f"{change:+.1f}%",
    )
