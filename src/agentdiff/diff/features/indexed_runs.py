"""What every detector is given: the runs as columns, with their steps sorted by tool and by agent.

A detector reads whole columns, such as `indexed.layout.runs.column("ending")` or, for one tool,
`calls.steps.column("output")`, and yields `Variable`s. It builds no `Run`, so it costs little at any size.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.meanings import Meanings
from agentdiff.diff.features.passed import Passed
from agentdiff.diff.features.variables import indices
from agentdiff.diff.stats.arrays import Bools, Ints, joined, positions_in, starts_of
from agentdiff.model.settings import ArgumentRule, Similarity
from agentdiff.model.summaries import passed_values
from agentdiff.model.table import Coded, Indices, Items, ItemTable, steps_in

CallKind = Literal["tool", "subagent", "skill"]


class Steps:
    """Some steps, in the order of their runs."""

    def __init__(self, every: ItemTable, failed: Bools, places: Indices) -> None:
        self._every, self._places = every, places.astype(every.rows.dtype)
        self.failed = failed[places]

    @property
    def places(self) -> Ints:
        """Each step's index in `IndexedRuns.steps`."""
        return indices(self._places)

    @cached_property
    def runs(self) -> Ints:
        """Each step's run."""
        return indices(self._every.run[self._places])

    @property
    def steps(self) -> ItemTable:
        return self._every.take(self._places)


class IndexedRuns:
    def __init__(
        self,
        layout: Layout,
        whole: Sequence[int] | Ints,
        rules: Sequence[ArgumentRule],
        similarity: Similarity | None,
    ) -> None:
        self.layout, self.rules = layout, rules
        self.meanings = Meanings(layout, similarity) if similarity else None
        self.whole = indices(whole)
        """The runs whose steps are all there, so that a missing call was really not made."""
        self.steps = steps = self.of_whole_runs(steps_in)
        kinds, failed = steps.column("kind"), steps.column("is_error").test(bool)

        calls: dict[tuple[CallKind, str], Indices] = {}
        for kind, places in kinds.groups():
            for name, own in (
                steps.take(places).column("name").groups() if kind not in ("llm", "other") else ()
            ):
                key: tuple[CallKind, str] = "subagent" if kind == "agent" else "tool", name or kind
                calls[key] = np.union1d(calls[key], places[own]) if key in calls else places[own]
        skilled = np.flatnonzero(steps.known("skill") & kinds.test("other".__ne__))
        for skill, own in steps.take(skilled).column("skill").groups():
            calls |= {("skill", skill): skilled[own]} if skill else {}
        self.calls = {key: Steps(steps, failed, calls[key]) for key in sorted(calls)}

        asked = np.flatnonzero(kinds.test("llm".__eq__))
        agents, outermost = steps.take(asked).column("agent"), layout.runs.column("agent")
        code_of = {agent: code for code, agent in enumerate(agents.values)}
        own_code = np.array([code_of.get(agent, -1) for agent in outermost.values], dtype=np.int32)
        is_own = own_code[outermost.codes][steps.run[asked]] == agents.codes
        by_agent = Coded(np.where(is_own, len(code_of), agents.codes), [*agents.values, None]).map(
            lambda agent: agent
        )
        self.requests = {agent: Steps(steps, failed, asked[own]) for agent, own in by_agent.groups()}
        """Model requests by subagent, and under None those of the run's own agent."""

    def tools(self) -> list[tuple[str, Steps]]:
        """Tools and retrievers."""
        return [(name, calls) for (kind, name), calls in self.calls.items() if kind == "tool"]

    def of_whole_runs(self, listed: Items) -> ItemTable:
        items = self.layout.runs.items(listed)
        if len(self.whole) == len(self.layout.runs):
            return items
        is_whole = np.zeros(len(self.layout.runs), dtype=bool)
        is_whole[self.whole] = True
        return items.take(is_whole[items.run])

    @cached_property
    def tool_places(self) -> Ints:
        """The indices in `steps` of the calls of all `tools`, ascending."""
        return np.sort(joined([calls.places for _, calls in self.tools()]), kind="stable")

    @cached_property
    def passed(self) -> Passed:
        """The arguments of the tool calls for which they were captured."""
        places = self.tool_places
        calls = places[self.steps.take(places).known("arguments")].astype(self.steps.rows.dtype)
        return Passed.read(self.of_whole_runs(passed_values), calls, self.rules)

    @cached_property
    def parents(self) -> Indices:
        """For each of `steps`, the index there of the step that it ran inside, or -1."""
        parents = np.full(len(self.steps), -1, dtype=self.steps.rows.dtype)
        nested = np.flatnonzero(self.steps.known("parent"))
        within = self.steps.take(nested).numbers("parent").astype(np.int64)
        above = np.searchsorted(self.steps.run, self.steps.run[nested]) + within
        # A step comes after the one that it ran inside, so following parents always ends.
        parents[nested] = np.where((within >= 0) & (above < nested), above, -1)
        return parents

    @cached_property
    def call_positions(self) -> dict[str, Indices]:
        """By tool: for each of its calls, how many tool calls of its run came before."""
        every = self.tool_places
        positions = np.zeros(len(self.steps), dtype=np.int32)
        positions[every] = positions_in(starts_of(self.steps.run[every]), len(every))
        return {name: positions[calls.places] for name, calls in self.tools()}

    @cached_property
    def enclosing(self) -> dict[str, set[str]]:
        """By name: the tools, subagents and skills that its calls run inside or serve."""
        found: dict[str, set[str]] = defaultdict(set)
        places = joined([calls.places for calls in self.calls.values()])
        sizes = [len(calls.failed) for calls in self.calls.values()]
        names = Coded(np.repeat(np.arange(len(sizes)), sizes), [name for _, name in self.calls])
        nested = self.parents[places] >= 0
        for field, owners, at in (
            ("agent", names, places),
            ("skill", names, places),
            ("name", names.take(nested), self.parents[places][nested]),
        ):
            for name, around in owners.beside(self.steps.take(at).column(field)).values:
                found[name].update([around] if around else [])
        return found
