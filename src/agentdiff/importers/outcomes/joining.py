"""Decides which run each row of a results file is about."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from agentdiff.importers.outcomes.result import Result
from agentdiff.importers.outcomes.rows import Row, merged
from agentdiff.model.numbers import plural, some
from agentdiff.model.run import Run
from agentdiff.model.text import one_line
from agentdiff_collector.records import Record

_NAMED = 10


@dataclass(kw_only=True)
class Joined:
    records: list[Record] = field(default_factory=list)
    """One for each run that got a result."""
    unmatched: list[Row] = field(default_factory=list)
    ambiguous: list[Row] = field(default_factory=list)
    """Rows of a task that has several runs, and more rows than runs."""
    undecided: int = 0
    """Runs that have no outcome, from the file or from before."""

    def remarks(self, *, show_values: bool) -> list[str]:
        problems = {"matched no run": self.unmatched, "fit several runs, and need a run_id": self.ambiguous}
        lines = [
            f"{plural(len(rows), 'result')} {problem}: {_names(rows, show_values)}."
            for problem, rows in problems.items()
            if rows
        ]
        if self.undecided:
            lines.append(f"{plural(self.undecided, 'run')} got no result.")
        return lines


def join(rows: Sequence[Row], runs: Sequence[Run]) -> Joined:
    runs = sorted(runs, key=lambda run: run.start_ns or 0)
    by_id = _index(runs, lambda run: (run.key, run.run_id, *run.trace_ids))
    by_task = _index(runs, lambda run: [run.task])
    by_loose_task = _index(runs, lambda run: [_loose(run.task)])
    by_prompt = _index(runs, lambda run: [_loose(run.prompt or "")])

    def candidates(row: Row) -> list[Run]:
        if row.run_id:
            # Cases that share a trace are told apart by their task.
            found = by_id.get(row.run_id) or by_id.get(row.run_id.lower().removeprefix("0x"), [])
            if len({run.task for run in found}) > 1:
                return [run for run in found if run.task in row.names]
            return found
        texts = [_loose(text) for text in (*row.names, row.prompt or "")]
        lookups = [(by_task, row.names), (by_id, row.names), (by_loose_task, texts), (by_prompt, texts)]
        for index, keys in lookups:
            for key in keys:
                if len({run.task for run in index.get(key, ())}) == 1:
                    return index[key]
        return []

    joined = Joined()
    groups: dict[tuple[str, ...], tuple[list[Run], list[Row]]] = {}
    for row in rows:
        if found := candidates(row):
            groups.setdefault(tuple(run.key for run in found), (found, []))[1].append(row)
        else:
            joined.unmatched.append(row)
    verdicts: dict[str, list[Row]] = defaultdict(list)
    for found, own in groups.values():
        if not (pairs := _paired(own, found)):
            joined.ambiguous += own
        for row, run in pairs:
            verdicts[run.key].append(row)
    for run in runs:
        if run.key in verdicts:
            row = merged(verdicts[run.key])
            # A name is steadier than a prompt, and unlike one it may be shown in reports.
            named = row.names[0] if row.names and row.run_id and run.task_source != "tag" else None
            result = Result(task=named, passed=row.passed, scores=row.scores, failed_checks=row.failed_checks)
            joined.records.append(result.record_for(run))
        else:
            joined.undecided += run.passed is None and not run.scores
    return joined


def _paired(rows: list[Row], runs: list[Run]) -> list[tuple[Row, Run]]:
    """Rows and runs of one task, both in order of time. One verdict never stands for several repeats."""
    if len(runs) == 1:
        return [(row, runs[0]) for row in rows]
    if len(rows) > len(runs):
        return []
    repeats = list(_index(runs, lambda run: [run.repeat or run.key]).values())
    if len(rows) > len(repeats):
        repeats = [[run] for run in runs]
    # Each repeat writes the file anew, so a short file is about the latest ones.
    return [(row, run) for row, repeat in zip(rows, repeats[-len(rows) :], strict=True) for run in repeat]


def _index(runs: Sequence[Run], keys: Callable[[Run], Iterable[str]]) -> dict[str, list[Run]]:
    index = defaultdict(list)
    for run in runs:
        for key in set(keys(run)) - {""}:
            index[key].append(run)
    return dict(index)


def _loose(text: str) -> str:
    """`Refund order`, `refund-order` and `refund_order` are one name, and so are `007` and `7.0`."""
    text = re.sub(r"^0*(\d+)(\.0)?$", r"\1", unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"[\s_-]+", " ", text.replace("’", "'")).strip()


def _names(rows: Sequence[Row], show_values: bool) -> str:
    def name(row: Row) -> str:
        text = one_line(row.names[0] if row.names else row.run_id or row.prompt or "", 80)
        # Words with spaces between them may be a prompt, which a published report must not show.
        is_private = " " in text or not (row.names or row.run_id)
        return row.place if not text or (is_private and not show_values) else f"{text} ({row.place})"

    return some(list(map(name, rows)), _NAMED)
