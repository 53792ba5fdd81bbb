"""Applies the project's rules to stored runs. The queries of SQL rules are run here."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentdiff.diff import Note, Report, Settings
from agentdiff.diff.findings.rules import apply_rules
from agentdiff.diff.rules.results import QueryResults
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.rules import Rule
from agentdiff.model.run import Cohort

if TYPE_CHECKING:
    from agentdiff.runs.scan import Reader


def with_rules(
    report: Report, base: Cohort, head: Cohort, settings: Settings, reader: "Reader | None" = None
) -> Report:
    """`report` with the rules checked. SQL rules need `reader`. Without rules, no run is looked at."""
    if not settings.rules:
        return report
    if head.one_in > 1:
        summary = "The rules were checked on a sample. `agentdiff check` reads every run."
        report = replace(report, validity=(*report.validity, Note(kind="rule", summary=summary)))
    queries = run_queries(settings.rules, reader) if reader else {}
    return apply_rules(report, base, head, settings, queries)


def run_queries(rules: Sequence[Rule], reader: "Reader") -> QueryResults:
    """The runs that each SQL rule returns, from every ref of the store."""
    from agentdiff.runs.sql.query import run_query

    results = {}
    for rule in rules:
        if rule.sql is None:
            continue
        try:
            columns, rows = run_query(reader, rule.sql)
        except AgentdiffError as error:
            raise AgentdiffError(f"the query of the rule '{rule.name}' failed: {error}") from None
        if "run_key" not in columns:
            raise AgentdiffError(f"the query of the rule '{rule.name}' must return a column named run_key")
        found: dict[str, int | None] = {}
        for row in (dict(zip(columns, values, strict=True)) for values in rows):
            # `llm_calls` has a position too, which does not count tool calls.
            position = None if "model" in row and "tool" not in row else row.get("position")
            found.setdefault(str(row["run_key"]), position if isinstance(position, int) else None)
        results[rule.name] = found
    return results
