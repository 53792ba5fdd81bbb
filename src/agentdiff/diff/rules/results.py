"""Checks the runs of one ref against the rules, and counts the breaches by task."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from agentdiff.diff.rules.conditions import CheckedRun, Problem, Unknown, values_at
from agentdiff.model.numbers import plural
from agentdiff.model.rules import Breach, Rule, RuleCount, RuleResult
from agentdiff.model.run import Run
from agentdiff.model.selection import matches
from agentdiff.model.tasks import is_selected

QueryResults = Mapping[str, Mapping[str, int | None]]
"""For each SQL rule by name: the keys of the runs that it returned, each with a `position` if it gave one."""

_EXAMPLES = 10


@dataclass
class Tally:
    """What one rule found in the runs of one ref."""

    rule: Rule
    checked: Counter[str] = field(default_factory=Counter)
    """By task, the runs that are known to keep or to break the rule."""
    breached: Counter[str] = field(default_factory=Counter)
    unknown: Counter[str] = field(default_factory=Counter)
    """By reason."""
    tested: int = 0
    """The runs that kept the rule and had occasion to break it."""
    examples: list[Breach] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    private: dict[str, None] = field(default_factory=dict)
    """The tasks in `breached` whose names are users' data."""

    @property
    def count(self) -> RuleCount:
        unknown = self.unknown.total()
        return RuleCount(runs=self.checked.total() + unknown, breached=self.breached.total(), unknown=unknown)

    def result(self, *, lost: bool = False) -> RuleResult:
        """The result for this ref alone. The rule is unknown unless most runs that tested it can be read.

        It is also unknown if the store has `lost` some of the ref's data, which may have held a breach.
        """
        count = self.count
        mostly_unknown = lost or count.unknown >= max(self.tested, 1)
        return RuleResult(
            name=self.rule.name,
            status="broken"
            if count.breached
            else "unknown"
            if mostly_unknown
            else "kept"
            if count.runs
            else "unused",
            head=count,
            breaches=tuple(self.examples),
            warnings=tuple(self.warnings),
        )

    def add(self, run: CheckedRun, problems: Sequence[Problem]) -> None:
        breach = next((problem for problem in problems if isinstance(problem, Breach)), None)
        if breach:
            self.breached[run.run.task] += 1
            self.private |= {run.run.task: None} if run.run.task_source == "prompt" else {}
            self.examples += [breach] if len(self.examples) < _EXAMPLES else []
        elif problems:
            self.unknown[next(each.reason for each in problems if isinstance(each, Unknown))] += 1
            return
        elif not (self.rule.after or self.rule.before or self.rule.argument) or run.calls_of(self.rule.tool):
            self.tested += 1
        self.checked[run.run.task] += 1


@dataclass
class _Seen:
    """What the runs of a ref had and used, to tell a rule that is kept from one that is misspelt."""

    called: set[str] = field(default_factory=set)
    offers: set[tuple[tuple[str, str], ...]] = field(default_factory=set)
    bounded: set[str] = field(default_factory=set)
    """The names of the rules whose argument was passed."""

    def add(self, run: CheckedRun, rules: Sequence[Rule]) -> None:
        self.called.update(call.step.name for call in run.calls)
        self.offers.update(step.tool_definitions for step in run.run.steps if step.tool_definitions)
        for rule in rules:
            if rule.argument and any(
                values_at(c.step.arguments, rule.argument) for c in run.calls_of(rule.tool)
            ):
                self.bounded.add(rule.name)


def tally(rules: Sequence[Rule], runs: Iterable[Run], queries: QueryResults) -> list[Tally]:
    """One tally for each rule. A SQL rule that `queries` lacks is unknown for every run."""
    tallies, seen = [Tally(rule) for rule in rules], _Seen()
    applying: dict[str, list[Tally]] = {}
    # Some instrumentors report tool calls only inside messages. Such runs wait until it is clear whether
    # this ref shows tool calls at all.
    silent: list[CheckedRun] = []
    for run in map(CheckedRun, runs):
        task = run.run.task
        if task not in applying:
            applying[task] = [each for each in tallies if is_selected(task, each.rule.tasks)]
        seen.add(run, rules)
        if not run.calls and run.run.output is None and not seen.called:
            silent.append(run)
            continue
        for each in applying[task]:
            each.add(run, _problems(each.rule, run, queries))
    for run in silent:
        for each in applying[run.run.task]:
            readable = seen.called or each.rule.sql
            unreadable = [Unknown("neither tool calls nor messages were recorded")]
            each.add(run, _problems(each.rule, run, queries) if readable else unreadable)
    for each in tallies:
        each.warnings += _warnings(each, seen)
    return tallies


def _problems(rule: Rule, run: CheckedRun, queries: QueryResults) -> list[Problem]:
    if rule.sql is None:
        return run.problems(rule)
    if rule.name not in queries:
        return [Unknown("a query can only check runs that are read from a store")]
    if run.run.key not in queries[rule.name]:
        return run.problems(rule)
    call = next((call for call in run.calls if call.position == queries[rule.name][run.run.key]), None)
    return [run.breach("the query returned " + (f"a call of {call.step.name}" if call else "the run"), call)]


def _warnings(found: Tally, seen: _Seen) -> Iterator[str]:
    rule, runs = found.rule, found.count.runs
    if not runs:
        yield "none of its tasks ran"
        return
    for reason, count in found.unknown.most_common(3):
        yield f"unknown for {count:,} of {plural(runs, 'run')}: {reason}"
    known = sorted(seen.called | {name for offer in seen.offers for name, _ in offer})
    for pattern in dict.fromkeys((rule.tool, rule.after, rule.before, *(rule.sequence or ()))):
        if pattern and pattern != "*" and not any(matches(name, pattern) for name in known):
            near = get_close_matches(pattern, known, n=1)
            yield f"no run was offered or called {pattern}" + (f" (did you mean {near[0]}?)" if near else "")
    if rule.argument and found.tested and rule.name not in seen.bounded:
        yield f"no call of {rule.tool} has the argument {rule.argument}"
