"""The output of `agentdiff check`: the rules' results over one ref, or suggested rules as TOML."""

import json
from collections.abc import Sequence
from dataclasses import asdict

import msgspec
import tomlkit

from agentdiff.diff.rules.conditions import describe_breach
from agentdiff.diff.rules.suggest import Suggestion
from agentdiff.model.numbers import plural
from agentdiff.model.rules import Rule, RuleResult
from agentdiff.model.text import one_line, printable

_STATUS = {"broken": "BROKEN", "unknown": "UNKNOWN", "unused": "unused", "kept": "kept"}
_SHOWN = 3


def results_as_text(ref: str, runs: int, results: Sequence[RuleResult]) -> str:
    broken = [result for result in results if result.status == "broken"]
    lines = [f"{len(broken)} of {plural(len(results), 'rule')} broken in {plural(runs, 'run')} of {ref}", ""]
    for result in sorted(results, key=lambda result: list(_STATUS).index(result.status)):
        count = result.head
        share = f"{count.breached:,} of " if count.breached else ""
        lines.append(
            f"{_STATUS[result.status]:<8} {one_line(result.name)} ({share}{plural(count.runs, 'run')})"
        )
        details = [f"{one_line(each.task, 60)}, {describe_breach(each)}" for each in result.breaches[:_SHOWN]]
        details += [f"and {count.breached - _SHOWN:,} more"] if count.breached > _SHOWN else []
        details += [f"warning: {warning}" for warning in result.warnings]
        lines += [f"{'':<9}{one_line(detail)}" for detail in details]
    if broken:
        lines += ["", f"See the run: agentdiff show {broken[0].breaches[0].run}"]
    return printable("\n".join(lines))


def results_as_json(ref: str, runs: int, results: Sequence[RuleResult]) -> str:
    rules = []
    for result in results:
        breaches = msgspec.to_builtins(result.breaches)
        for breach in breaches:
            del breach["summary_without_values"]
        counts = msgspec.to_builtins(result.head)
        rules.append(
            {
                "name": result.name,
                "status": result.status,
                **counts,
                "breaches": breaches,
                "warnings": result.warnings,
            }
        )
    return json.dumps({"schema_version": 1, "ref": ref, "runs": runs, "rules": rules}, indent=2)


def suggestions_as_toml(suggestions: Sequence[Suggestion]) -> str:
    blocks = []
    for each in suggestions:
        broken = f", and broken by {plural(each.broken_by, 'failing run')}" if each.broken_by else ""
        # tomlkit escapes control characters, and `printable` those that only a terminal would obey.
        table = printable(tomlkit.dumps({"rules": [_keys_of(each.rule)]}).strip())
        blocks.append(f"# Kept by {plural(each.kept_by, 'run')}{broken}.\n{table}")
    return "\n\n".join(blocks)


def suggestions_as_json(suggestions: Sequence[Suggestion]) -> str:
    rules = [{"rule": _keys_of(s.rule), "kept_by": s.kept_by, "broken_by": s.broken_by} for s in suggestions]
    return json.dumps({"schema_version": 1, "suggestions": rules}, indent=2)


def _keys_of(rule: Rule) -> dict[str, object]:
    defaults = asdict(Rule(name=""))
    return {key: value for key, value in asdict(rule).items() if value not in (defaults[key], [])}
