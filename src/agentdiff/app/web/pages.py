"""The pages. Each reads what its address names, and fills a template."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from agentdiff.app.web import waterfall
from agentdiff.app.web.addresses import Query, address
from agentdiff.app.web.source import NotFound, Source
from agentdiff.model.run import Run
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.runs.scan import Reader
from agentdiff.runs.scan.records import RunRecords
from agentdiff.runs.sql.query import REFS_QUERY, run_query

_SPANS_ON_A_PAGE, _LOGS_ON_A_PAGE = 100, 200
_INLINE_BYTES = 2 * 2**20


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
    stored, (columns, rows) = reader.refs(), run_query(reader, REFS_QUERY)
    totals = {row[0]: dict(zip(columns, row, strict=True)) for row in rows}
    return fill(
        "refs.html", query, reader.warnings, refs=stored, totals=totals, location=reader.store.location
    )


def comparison(source: Source, query: Query) -> str:
    made = source.comparison(query)
    return fill("compare.html", query, made.warnings, page=made.page, refs=source.reader().refs())


def finding(source: Source, query: Query) -> str:
    made = source.comparison(query)
    found = next((finding for finding in made.page.report.findings if finding.id == query.need("id")), None)
    if found is None:
        raise NotFound("this comparison has no such finding. Runs that came since may have settled it.")
    return fill("finding.html", query, made.warnings, page=made.page, found=found)


def task(source: Source, query: Query) -> str:
    made = source.comparison(query)
    summary = next((task for task in made.page.report.tasks if task.task == query.need("name")), None)
    if summary is None:
        raise NotFound(f"the task '{query.need('name')}' is not on both sides of this comparison.")
    return fill("task.html", query, made.warnings, page=made.page, task=summary)


def runs(source: Source, query: Query) -> str:
    reader = source.reader()
    ref, text = reader.resolve(query.need("ref")), (query.get("search") or "").casefold()
    table = reader.table(ref)
    chosen = table.column("task").test(lambda task: text in task.casefold())
    if query.get("failed") is not None:
        chosen &= (table.numbers("passed") == 0) | table.known("error")
    return fill("runs.html", query, reader.warnings, ref=ref, runs=table.take(chosen)[::-1])


def run(source: Source, query: Query) -> str:
    reader, found, records = _run(source, query)
    bars, logs = waterfall.waterfall(found, records.outlines)
    shown = bars[(query.page - 1) * _SPANS_ON_A_PAGE : query.page * _SPANS_ON_A_PAGE]
    # The budget goes to the spans on this page in order. The others link to a page of their own.
    places, budget = {id(outline): at for at, outline in enumerate(records.outlines)}, _INLINE_BYTES
    whole = {}
    for outline in [*(each for bar in shown for each in (bar.span, *bar.logs)), *logs[:_LOGS_ON_A_PAGE]]:
        if (size := records.size(at := places[id(outline)])) <= budget:
            whole[at], budget = records.whole(at), budget - size
    values = {"bars": shown, "spans": len(bars), "logs": logs[:_LOGS_ON_A_PAGE], "whole": whole}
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
    made = source.comparison(query)
    both = made.page.pair(query.need("base_run"), query.need("head_run"))
    if both is None:
        raise NotFound("this comparison has no such pair of runs, or they are too long to align.")
    return fill("pair.html", query, made.warnings, both=both)


PAGES: dict[str, Callable[[Source, Query], str]] = {
    "/": refs,
    "/compare": comparison,
    "/finding": finding,
    "/task": task,
    "/runs": runs,
    "/run": run,
    "/record": record,
    "/pair": pair,
}
