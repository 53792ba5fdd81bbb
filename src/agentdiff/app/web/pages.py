"""The pages. Each reads what its address names, and fills a template."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader

from agentdiff.app.web import waterfall
from agentdiff.app.web.addresses import Query, address
from agentdiff.app.web.source import NotFound, Source
from agentdiff.report.html.templating import TEMPLATES
from agentdiff.runs.scan import Reader


def _when(nanoseconds: int | None) -> str:
    return f"{datetime.fromtimestamp(nanoseconds / 1e9, UTC):%Y-%m-%d %H:%M:%S}" if nanoseconds else "unknown"


_TEMPLATES = TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("agentdiff.app.web"), PackageLoader("agentdiff.report.html")])
)


def fill(template: str, query: Query, reader: Reader | None = None, **values: Any) -> str:
    shared = {"query": query, "address": address, "when": _when, "waterfall": waterfall}
    return _TEMPLATES.get_template(template).render(
        warnings=reader.warnings if reader else [], **shared, **values
    )


def refs(source: Source, query: Query) -> str:
    reader = source.reader()
    return fill("refs.html", query, reader, refs=source.refs(reader), location=reader.store.location)


def comparison(source: Source, query: Query) -> str:
    reader, page = source.comparison(query)
    return fill("compare.html", query, reader, page=page, refs=source.refs(reader))


def finding(source: Source, query: Query) -> str:
    reader, page = source.comparison(query)
    found = next((finding for finding in page.report.findings if finding.id == query.need("id")), None)
    if found is None:
        raise NotFound("this comparison has no such finding. Runs that came since may have settled it.")
    return fill("finding.html", query, reader, page=page, found=found)


def task(source: Source, query: Query) -> str:
    reader, page = source.comparison(query)
    summary = next((task for task in page.report.tasks if task.task == query.need("name")), None)
    if summary is None:
        raise NotFound(f"the task '{query.need('name')}' is not on both sides of this comparison.")
    return fill("task.html", query, reader, page=page, task=summary)


def runs(source: Source, query: Query) -> str:
    reader = source.reader()
    cohort, text = reader.cohort(query.need("ref")), (query.get("search") or "").casefold()
    failed_only = query.get("failed") is not None
    chosen = [
        run
        for run in cohort.runs
        if text in run.task.casefold() and (not failed_only or run.passed is False or run.error)
    ]
    chosen.sort(key=lambda run: run.start_ns or 0, reverse=True)
    return fill("runs.html", query, reader, ref=cohort.ref, one_in=cohort.one_in, runs=chosen)


def run(source: Source, query: Query) -> str:
    reader = source.reader()
    cohort, key = reader.cohort(query.need("ref")), query.need("key")
    found = next((run for run in cohort.runs if run.key == key), None)
    if found is None:
        raise NotFound(f"{cohort.ref} has no run '{key}'. It may have been pruned.")
    bars, logs = waterfall.waterfall(found, reader.records(found))
    return fill("run.html", query, reader, run=found, bars=bars, logs=logs)


def pair(source: Source, query: Query) -> str:
    reader, page = source.comparison(query)
    both = page.pair(query.need("base_run"), query.need("head_run"))
    if both is None:
        raise NotFound("this comparison has no such pair of runs, or they are too long to align.")
    return fill("pair.html", query, reader, both=both)


PAGES: dict[str, Callable[[Source, Query], str]] = {
    "/": refs,
    "/compare": comparison,
    "/finding": finding,
    "/task": task,
    "/runs": runs,
    "/run": run,
    "/pair": pair,
}
