"""The tools. The assistant reads each method's docstring and its parameters' descriptions."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field
from rich.console import Console, RenderableType

from agentdiff.api.pairs import summary_of
from agentdiff.api.policy import read_policy
from agentdiff.api.question import Filter, Question
from agentdiff.app.mcp.pages import answer, pages_of
from agentdiff.app.source import Comparison, Source
from agentdiff.diff import Report
from agentdiff.diff.align import compare_runs
from agentdiff.diff.align.options import step_named
from agentdiff.model.text import one_line
from agentdiff.project.config import current_project
from agentdiff.report import causes, wording
from agentdiff.report.html.page import Links
from agentdiff.report.run_tree import step_tree
from agentdiff.report.text import lines_of, sections
from agentdiff.report.text.layout import Layout
from agentdiff.report.view import View
from agentdiff.runs.scan import Reader
from agentdiff.runs.sql.query import REFS_QUERY
from agentdiff.runs.sql.read_only import read_only_query

Ref = Annotated[str, Field(description="A stored ref, a git ref such as main or HEAD~1, or WORKTREE.")]
Key = Annotated[str, Field(description="A run's key, run id or trace id, or the start of one.")]
Where = Annotated[
    tuple[str, ...],
    Field(description="Only runs that meet these, such as task=refund* or model!=gpt-4o or ATTRIBUTE=VALUE."),
]
Unpaired = Annotated[bool, Field(description="Pool the runs by agent, for traffic in which no task repeats.")]
PageNumber = Annotated[int, Field(ge=1, description="A long answer comes in pages.")]

_WIDTH = 140
_MOST_ROWS, _CELL, _ROW = 200, 300, 900


class Tools:
    def __init__(self, source: Source) -> None:
        self._source = source

    def refs(self) -> str:
        """List the stored refs, newest first, with their runs, tasks, pass rate and cost."""
        reader = self._source.reader()
        reader.require_data()
        return _rows(reader, REFS_QUERY)

    def compare(
        self,
        base: Ref,
        head: Ref,
        where: Where = (),
        unpaired: Unpaired = False,
        all: Annotated[bool, Field(description="Every finding and task, as --all gives them.")] = False,
        page: PageNumber = 1,
    ) -> str:
        """Compare the stored runs of two refs: the verdict, the main causes, the findings and the gates."""
        made = self._compared(base, head, where, unpaired)
        lines = lines_of(made.page.view, width=_WIDTH, height=None if all else 36)
        return answer((line.plain for line in lines), page, made.warnings)

    def causes(
        self, base: Ref, head: Ref, where: Where = (), unpaired: Unpaired = False, page: PageNumber = 1
    ) -> str:
        """Say why head differs from base. Each cause has the behaviour, its failures, what the model was
        given differently, the edit (file and line), its findings, and the arguments for `pair`."""
        made = self._compared(base, head, where, unpaired)
        return answer(_causes(made.page.view), page, made.warnings)

    def run(
        self,
        key: Key,
        full: Annotated[bool, Field(description="Add the model's texts, and shorten nothing.")] = False,
        page: PageNumber = 1,
    ) -> str:
        """Show one stored run: its prompt, model requests, tool calls with results, answer and outcome."""
        reader = self._source.reader()
        return answer(_plain(step_tree(reader.find_run(key), full=full)), page, reader.warnings)

    def pair(
        self,
        base_run: Key,
        head_run: Key,
        at: Annotated[
            str | int | None, Field(description="Open at this step of head_run, or of base_run with base:N.")
        ] = None,
        page: PageNumber = 1,
    ) -> str:
        """Align two stored runs step by step, and show where they fork."""
        reader = self._source.reader()
        options = {"fork_at": None if at is None else step_named(str(at))}
        policy = read_policy(current_project().config, limits={}, options=options)
        compared = compare_runs(reader.find_run(base_run), reader.find_run(head_run), policy.options)
        return answer(summary_of(compared).splitlines(), page, reader.warnings)

    def sql(self, query: Annotated[str, Field(description="One SELECT, in DuckDB's dialect.")]) -> str:
        """Query the store, read-only. The answer is CSV, cut to a few kilobytes: aggregate, or use OFFSET.

        runs: run_key, ref, task, passed, prompt, output, error, ending, llm_calls, tool_calls, input_tokens,
        output_tokens, cost_usd, duration_ms
        tool_calls: run_key, ref, task, position, tool, arguments (JSON), output, is_error, error
        llm_calls: run_key, ref, task, position, model, output, input_tokens, output_tokens, cost_usd
        There are also steps, spans and logs. DESCRIBE lists a view's columns. NULL means not reported."""
        return _rows(self._source.reader(), query)

    def _compared(self, base: str, head: str, where: Sequence[str], unpaired: bool) -> Comparison:
        question = Question(base=base, head=head, both=Filter(where=where), unpaired=unpaired)
        return self._source.comparison(question, Links())


def _causes(view: View) -> Iterator[str]:
    report, layout = view.report, Layout(_WIDTH, most_lines=4)
    yield from (line.plain for line in sections.verdict(layout, report))
    for note in report.validity:
        if note.confounds or note.forbids_green:
            yield from (line.plain for line in sections.note(layout, note, view.names))
    yield from filter(None, [causes.caveat(report), causes.unexplained(report)])
    if not report.causes:
        yield "There is no cause to name. `compare` lists any findings and notes."
    for told in causes.told(report):
        lines = sections.cause(layout, told, view.names)
        lines += [line for text in told.details for line in sections.cause_detail(layout, told, text)]
        for origin in told.origins:
            lines += sections.origin(layout, told, origin) + sections.origin_lines(layout, told, origin, None)
        lines += [
            line for text in _evidence(told, report) for line in sections.cause_detail(layout, told, text)
        ]
        yield from ["", *(line.plain for line in lines)]


def _evidence(told: causes.ToldCause, report: Report) -> Iterator[str]:
    for finding in [finding for finding in report.findings if finding.id in told.cause.findings][:5]:
        covers = f"{wording.standing(finding)}, {wording.scope(finding)}"
        yield f"Finding {finding.id} ({covers}): {finding.summary}"
    if pair := told.cause.pair:
        at = wording.fork_step(pair)
        yield f"See the fork: pair base_run={pair.base_run} head_run={pair.head_run}" + f" at={at}" * bool(at)


def _rows(reader: Reader, query: str) -> str:
    columns, rows = read_only_query(reader, query, _MOST_ROWS + 1)
    lines = [one_line(_csv(row), _ROW) for row in (columns, *rows[:_MOST_ROWS])]
    shown = pages_of(lines)[0].count("\n")
    cut = f"\nThese are the first {shown:,} rows, and there are more." if shown < len(rows) else ""
    return answer(lines[: shown + 1], warnings=reader.warnings) + cut


def _csv(row: Sequence[str | None]) -> str:
    written = io.StringIO()
    csv.writer(written).writerow("NULL" if cell is None else one_line(cell, _CELL) for cell in row)
    return written.getvalue()


def _plain(drawn: RenderableType) -> list[str]:
    written = io.StringIO()
    Console(file=written, width=_WIDTH, color_system=None).print(drawn)
    return written.getvalue().splitlines()
