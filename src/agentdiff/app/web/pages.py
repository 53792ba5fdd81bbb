"""The pages. Each reads what its address names, and fills a template."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from agentdiff.app.source import NotFound, Source
from agentdiff.app.web import waterfall
from agentdiff.app.web.addresses import Query, address
from agentdiff.app.web.history import history_page
from agentdiff.app.web.search import holding, with_tool_errors
from agentdiff.app.web.user_messages import user_messages
from agentdiff.diff.align.options import step_named
from agentdiff.diff.report import Fork, Pair
from agentdiff.model.run import Run
from agentdiff.report.html.page import Page
from agentdiff.report.html.pairs import SideBySide, Telling
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.report.task_names import TaskNames
from agentdiff.runner.bisect.labels import is_trial
from agentdiff.runs.scan import Reader
from agentdiff.runs.scan.records import RunRecords
from agentdiff.runs.sql.query import REFS_QUERY, run_query

_SPANS_ON_A_PAGE, _LOGS_ON_A_PAGE = 100, 200
_INLINE_BYTES = 2 * 2**20
_LONGEST_MESSAGE = 2000


def _when(nanoseconds: int | None) -> str:
    return f"{datetime.fromtimestamp(nanoseconds / 1e9, UTC):%Y-%m-%d %H:%M:%S}" if nanoseconds else "unknown"


_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("agentdiff.app.web"), PackageLoader("agentdiff.report.html")])
)


def fill(template: str, query: Query, warnings: Sequence[str] = (), **values: Any) -> str:
    shared = {"query": query, "address": address, "when": _when, "waterfall": waterfall}
    return _TEMPLATES.get_template(template).render(warnings=warnings, **shared, **values)


def refs(source: Source, query: Query) -> str:
    reader = source.reader()
    stored = [summary for summary in reader.refs() if not is_trial(summary.ref)]
    columns, rows = run_query(reader, REFS_QUERY)
    totals = {row[0]: dict(zip(columns, row, strict=True)) for row in rows}
    return fill(
        "refs.html", query, reader.warnings, refs=stored, totals=totals, location=reader.store.location
    )


def history(source: Source, query: Query) -> str:
    reader = source.reader()
    page = history_page(reader, query)
    return fill("history.html", query, reader.warnings, page=page)


def comparison(source: Source, query: Query) -> str:
    made = source.comparison(query.question(), query)
    return fill("compare.html", query, made.warnings, page=made.page, refs=source.reader().refs())


def cause(source: Source, query: Query) -> str:
    made = source.comparison(query.question(), query)
    told = next((told for told in made.page.causes if told.cause.id == query.need("id")), None)
    if told is None:
        raise NotFound("this comparison has no such cause. Runs that came since may have changed it.")
    both = _conversations(source, made.page, told.cause.pair)
    return fill("cause.html", query, made.warnings, page=made.page, told=told, both=both)


def _conversations(source: Source, page: Page, pair: Pair | None) -> SideBySide | None:
    telling = Telling(partial(user_messages, source.reader()), _LONGEST_MESSAGE)
    return page.pair(pair.base_run, pair.head_run, pair.fork, telling) if pair else None


def finding(source: Source, query: Query) -> str:
    made = source.comparison(query.question(), query)
    found = next((finding for finding in made.page.report.findings if finding.id == query.need("id")), None)
    if found is None:
        raise NotFound("this comparison has no such finding. Runs that came since may have settled it.")
    both = _conversations(source, made.page, found.pair)
    return fill("finding.html", query, made.warnings, page=made.page, found=found, both=both)


def task(source: Source, query: Query) -> str:
    made = source.comparison(query.question(), query)
    summary = next((task for task in made.page.report.tasks if task.task == query.need("name")), None)
    if summary is None:
        raise NotFound(f"the task '{query.need('name')}' is not on both sides of this comparison.")
    return fill("task.html", query, made.warnings, page=made.page, task=summary)


def runs(source: Source, query: Query) -> str:
    reader = source.reader()
    ref = reader.resolve(query.need("ref"))
    table = reader.table(ref)
    names = TaskNames(table.column("task").values)
    if query.flag("failed"):
        table = table.take((table.numbers("passed") == 0) | table.known("error"))
    if query.flag("errors"):
        table = with_tool_errors(table)
    if text := query.get("search"):
        table = holding(table, text)
    return fill("runs.html", query, reader.warnings, ref=ref, runs=table[::-1], names=names)


def run(source: Source, query: Query) -> str:
    reader, found, records = _run(source, query)
    bars, logs = waterfall.waterfall(found, records.outlines)
    paging = query.paging(len(bars), _SPANS_ON_A_PAGE)
    shown = bars[paging.rows]
    # The budget goes to the spans on this page in order. The others link to a page of their own.
    places, budget = {id(outline): at for at, outline in enumerate(records.outlines)}, _INLINE_BYTES
    whole = {}
    for outline in [*(each for bar in shown for each in (bar.span, *bar.logs)), *logs[:_LOGS_ON_A_PAGE]]:
        if (size := records.size(at := places[id(outline)])) <= budget:
            whole[at], budget = records.whole(at), budget - size
    values = {"bars": shown, "paging": paging, "logs": logs[:_LOGS_ON_A_PAGE], "whole": whole}
    return fill(
        "run.html",
        query,
        reader.warnings,
        run=found,
        place=lambda each: places[id(each)],
        ids=records.ids,
        **values,
    )


def record(source: Source, query: Query) -> str:
    reader, found, records = _run(source, query)
    if query.need("record") not in (ids := list(map(str, records.ids))):
        raise NotFound("this run has no such span or log record.")
    return fill(
        "record.html",
        query,
        reader.warnings,
        run=found,
        record=records.whole(ids.index(query.need("record"))),
    )


def _run(source: Source, query: Query) -> tuple[Reader, Run, RunRecords]:
    reader = source.reader()
    ref, key = reader.resolve(query.need("ref")), query.need("key")
    table = reader.table(ref)
    if not (found := table.take(table.column("key").test(key.__eq__))):
        raise NotFound(f"{ref} has no run '{key}'. It may have been pruned.")
    return reader, found[0], reader.open_records(found[0])


def pair(source: Source, query: Query) -> str:
    made = source.comparison(query.question(), query)
    fork = None
    if at := query.get("at"):
        base_step, head_step = step_named(at)
        fork = Fork(base_step=base_step, head_step=head_step, summary="")
    keys = Pair(base_run=query.need("base_run"), head_run=query.need("head_run"), fork=fork)
    both = _conversations(source, made.page, keys)
    if both is None:
        raise NotFound("this comparison has no such pair of runs, or they are too long to align.")
    return fill("pair.html", query, made.warnings, both=both)


PAGES: dict[str, Callable[[Source, Query], str]] = {
    "/": refs,
    "/history": history,
    "/compare": comparison,
    "/cause": cause,
    "/finding": finding,
    "/task": task,
    "/runs": runs,
    "/run": run,
    "/record": record,
    "/pair": pair,
}
