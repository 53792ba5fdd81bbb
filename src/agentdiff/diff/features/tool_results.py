"""What tools answer. A result is compared only with those of the same call, made in the same circumstances.

Otherwise an agent that asks for something else, or that changed something first, would read as a change in
the tool.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from agentdiff.diff.features.arguments import Column, variables_of
from agentdiff.diff.features.indexed_runs import IndexedRuns
from agentdiff.diff.features.readings import is_prose
from agentdiff.diff.features.sampling import sampled_runs
from agentdiff.diff.features.variables import Variable, flag, indices
from agentdiff.diff.stats.arrays import distinct, joined
from agentdiff.model.actions import only_reads
from agentdiff.model.table import Coded
from agentdiff.model.values import ArgumentValue, argument_values, is_bookkeeping, is_clipped, is_nonce
from agentdiff_collector.masks import masked
from agentdiff_collector.normalize.values import parsed

_ENOUGH_CALLS, _MOST_CALLS = 3000, 20_000
_MOST_PATHS = 200
_ROOT = "result"
"""A result is read under this key, so that its own keys are hidden if they are users' data."""
_ERROR_TEXT = re.compile(
    r"\W{0,3}(?:\w+ ){0,2}(?:\w*(?:error|exception)(?::| occurred| -)"
    r"|failed to |could not |unable to |cannot )"
    r"|\W{0,3}(?:invalid |unauthori[sz]ed|forbidden|[45]\d\d [a-z])"
    r"|[^\n{\[]{0,80}(?:not found|permission denied|access denied|timed out|no such file|rate limit exceeded"
    r"|no replacement was performed|(?:temporarily|service) unavailable)"
)
"""For text in lower case, since ignoring case would make it three times as slow."""


class _Call(NamedTuple):
    run: int
    same: Hashable
    """Equal for calls with the same arguments, after the same calls of tools that may change something."""
    alike: Hashable
    """Equal for calls whose arguments differ only in free text and in digits."""
    output: str


def tool_results(indexed: IndexedRuns) -> Iterator[Variable]:
    for tool, calls in sorted(_calls(indexed).items()):
        erring = distinct(indices([call.run for call in calls if reads_as_error(call.output)]))
        if len(erring):
            callers = distinct(indices([call.run for call in calls]))
            yield flag(erring).of("result", tool, "errors", callers, tool=tool)
        by_task: dict[int, list[_Call]] = defaultdict(list)
        for call in calls:
            by_task[int(indexed.layout.task[call.run])].append(call)
        compared = [_comparable(own) for own in by_task.values()]
        if any(len({call.output for call in own}) > 1 for own, _ in compared):
            yield from _variables(indexed, tool, compared)


def reads_as_error(output: str) -> bool:
    """Whether a result that no one marked as an error begins like one."""
    return not output.startswith(("{", "[{")) and _ERROR_TEXT.match(output.lower()) is not None


def result_values(output: str) -> list[ArgumentValue]:
    """The value at every path of a result. One that is not JSON has only the empty path."""
    return [found._replace(path=_own_path(found.path)) for found in _values(output, False) if found.path]


def call_key(arguments: Any) -> tuple[Hashable, Hashable]:
    """A call's arguments without request ids and the like, and then without free text and digits as well."""
    values = [(path, value) for path, _, value in argument_values(arguments) if not is_nonce(path)]
    exact = frozenset((path, masked(value) if isinstance(value, str) else value) for path, value in values)
    return exact, frozenset(
        (path, "" if is_prose(value) else re.sub(r"\d+", "", str(value))) for path, value in exact
    )


def _calls(indexed: IndexedRuns) -> dict[str, list[_Call]]:
    """By tool, the calls that succeeded and whose results were captured."""
    places = np.sort(joined([calls.places for _, calls in indexed.tools()]), kind="stable")
    if not indexed.steps.take(places).known("output").any():
        return {}
    runs = indices(indexed.steps.run[places])
    steps = indexed.steps.take(places[sampled_runs(indexed, runs, _ENOUGH_CALLS, _MOST_CALLS)[runs]])
    columns = [steps.column(field).tolist() for field in ("name", "output", "is_error")]
    keys = steps.column("arguments").map(lambda given: None if given is None else call_key(given)).tolist()
    found: dict[str, list[_Call]] = defaultdict(list)
    changes: dict[int, frozenset[Hashable]] = defaultdict(frozenset)
    made: Counter[Hashable] = Counter()
    for run, tool, output, failed, key in zip(steps.run.tolist(), *columns, keys, strict=True):
        if key is not None and output is not None and tool and not failed:
            same = key[0], changes[run]
            made[run, tool, same] += 1
            found[tool].append(_Call(run, (same, made[run, tool, same]), key[1], output))
        if not only_reads(tool):
            changes[run] |= {(tool, key and frozenset(part for part in key[0] if not is_prose(part[1])))}
    return found


def _comparable(calls: Sequence[_Call]) -> tuple[list[_Call], bool]:
    """The calls to compare in one task, and whether their values can be compared as well as their shapes.

    They are the call that most runs make, and any other that all of those runs make too.
    """
    runs: dict[Hashable, set[int]] = defaultdict(set)
    for call in calls:
        runs[call.same].add(call.run)
    most = max(runs.values(), key=len)
    if len(most) >= max(len({call.run for call in calls}) / 4, 2):
        return [call for call in calls if call.run in most and runs[call.same] >= most], True
    [(usual, _)] = Counter(call.alike for call in calls).most_common(1)
    return list({call.run: call for call in reversed(calls) if call.alike == usual}.values())[::-1], False


def _variables(
    indexed: IndexedRuns, tool: str, compared: list[tuple[list[_Call], bool]]
) -> Iterator[Variable]:
    rows: dict[str, list[tuple[int, str, Any]]] = defaultdict(list)
    for calls, with_values in compared:
        # JSON that was clipped cannot be parsed, which is no change of shape.
        as_text = any(is_clipped(call.output) for call in calls)
        for call in calls:
            has_values = with_values and not reads_as_error(call.output)
            for path, kind, value in _values(call.output, as_text):
                if path in rows or len(rows) < _MOST_PATHS:
                    known = has_values and not is_bookkeeping(path)
                    rows[path].append((call.run, kind, value if known else None))
    columns = {}
    for path, own in rows.items():
        runs, types, values = zip(*own, strict=True)
        columns[path] = Column(indices(runs), Coded.of(types), Coded.of(values))
    for variable in variables_of(indexed, tool, columns):
        path = _own_path(variable.path or "")
        subject = f"{tool}.{path}".replace(".[", "[") if path else tool
        metric = variable.metric and replace(variable.metric, name=subject, kind="result", label=path)
        yield replace(variable, kind="result", subject=subject, path=path, metric=metric)


@lru_cache(maxsize=1024)
def _values(output: str, as_text: bool) -> list[ArgumentValue]:
    is_number = re.fullmatch(r"-?\d{1,15}(?:\.\d+)?", output)
    return argument_values({_ROOT: output if as_text else float(output) if is_number else parsed(output)})


def _own_path(path: str) -> str:
    return path.removeprefix(_ROOT).removeprefix(".")
