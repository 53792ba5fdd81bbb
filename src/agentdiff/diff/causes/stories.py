"""Joins behaviours into stories: those that the same runs show, and one thing done in many places."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from agentdiff.diff.causes.behaviours import Behaviour
from agentdiff.diff.causes.failures import Link
from agentdiff.diff.features.actions import OfAction
from agentdiff.diff.features.layout import Layout
from agentdiff.diff.report import Finding
from agentdiff.diff.stats.arrays import Ints, distinct

_MOSTLY = 0.8
_NEARLY_ALL = 0.9
_TASKS_TRIED = 5
_READ_AT_A_GLANCE = 5


@dataclass(eq=False)
class Story:
    together: list[Behaviour]
    """Behaviours of nearly the same runs. Any of them may lead the story."""
    kin: list[Behaviour] = field(default_factory=list)
    """The same thing in other runs, with another argument or another tool."""
    besides: list[Behaviour] = field(default_factory=list)
    """Those that only some of its runs show, and the effects of its findings."""
    skipped_reads: list[Behaviour] = field(default_factory=list)
    """Those of its link. One leads the story if the run goes straight on to what fails."""
    findings: list[Finding] = field(default_factory=list)
    failures: Ints | None = None

    @property
    def seed(self) -> Behaviour:
        return self.together[0]

    @property
    def runs(self) -> Ints:
        return self.seed.runs


def stories_of(
    links: Sequence[Link],
    findings: Sequence[Finding],
    of_finding: Mapping[str, Sequence[Behaviour]],
    layout: Layout,
    *,
    with_suspects: bool,
) -> list[Story]:
    """Each of `findings` joins one story at most. Unless `with_suspects`, only a confirmed one starts one."""
    stories = _Stories(layout)
    for link in links:
        stories.add_link(link)
    for finding in sorted(findings, key=lambda finding: _wide_first(finding, of_finding[finding.id][0])):
        stories.add_finding(
            finding, of_finding[finding.id], may_start=with_suspects or finding.evidence == "confirmed"
        )
    return stories.every


def folded(stories: Sequence[Story]) -> list[Story]:
    """Past the first five, a story without failures joins the narrowest of them whose runs show it."""
    kept = list(stories[:_READ_AT_A_GLANCE])
    hosts = sorted((story for story in kept if story.failures is None), key=lambda story: len(story.runs))
    for story in stories[_READ_AT_A_GLANCE:]:
        host = next((host for host in hosts if host.seed.share_of(story.runs) >= _MOSTLY), None)
        if host is None or story.failures is not None:
            kept.append(story)
        else:
            host.besides += [*story.together, *story.kin, *story.besides]
            host.findings += story.findings
    return kept


def _wide_first(finding: Finding, behaviour: Behaviour) -> tuple[bool, bool, bool, int]:
    return (
        finding.evidence != "confirmed",
        behaviour.role != "action",
        behaviour.is_detail,
        -len(behaviour.runs),
    )


def _overlap(behaviour: Behaviour, story: Story) -> float:
    """The smaller of two shares: of the story's runs that show the behaviour, and the other way round."""
    return min(behaviour.share_of(story.runs), story.seed.share_of(behaviour.runs))


class _Stories:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._head_runs = layout, int(layout.is_head.sum())
        self.every: list[Story] = []
        self._by_task: dict[int, list[Story]] = defaultdict(list)
        self._by_id: dict[str, Story] = {}
        self._by_kinship: dict[object, Story] = {}

    def add_link(self, link: Link) -> None:
        best = link.behaviours[0]
        story = self._by_id.get(best.id) or self._kin_of(best)
        if story is None or story.failures is None:
            self._start(
                Story(list(link.behaviours), skipped_reads=link.skipped_reads, failures=link.failures)
            )
            return
        story.failures = np.union1d(story.failures, link.failures)
        self._put(best, story, story.kin)

    def add_finding(self, finding: Finding, own: Sequence[Behaviour], *, may_start: bool) -> None:
        """`own` are the finding's behaviour and those of its effects."""
        first, *effects = own
        holders = (self._by_id.get(effect.id) for effect in effects)
        story = self._by_id.get(first.id) or next((s for s in holders if s and s.failures is not None), None)
        story = story or self._with_the_same_runs(first)
        if story is None and (story := self._kin_of(first)):
            self._put(first, story, story.kin)
        if story is None and may_start:
            self._start(story := Story([first]))
        if story is None:
            return
        story.findings.append(finding)
        for behaviour in own:
            # Only a behaviour that goes with its failures may lead a story of failures.
            may_lead = story.failures is None and behaviour.confirmed and _may_stand_for(behaviour, first)
            alike = may_lead and _overlap(behaviour, story) >= _MOSTLY
            self._put(behaviour, story, story.together if alike else story.besides)

    def _start(self, story: Story) -> None:
        self.every.append(story)
        for task in distinct(self._layout.task[story.runs]).tolist():
            self._by_task[task].append(story)
        for behaviour in (*story.together, *story.skipped_reads):
            self._by_id.setdefault(behaviour.id, story)
        for key in _kinship(story.seed):
            self._by_kinship.setdefault(key, story)

    def _put(self, behaviour: Behaviour, story: Story, place: list[Behaviour]) -> None:
        if behaviour.id not in self._by_id:
            self._by_id[behaviour.id] = story
            place.append(behaviour)

    def _kin_of(self, behaviour: Behaviour) -> Story | None:
        return next(filter(None, map(self._by_kinship.get, _kinship(behaviour))), None)

    def _with_the_same_runs(self, behaviour: Behaviour) -> Story | None:
        tasks = distinct(self._layout.task[behaviour.runs])[:_TASKS_TRIED].tolist()
        nearby = dict.fromkeys(story for task in tasks for story in self._by_task[task])
        return next((story for story in nearby if self._shows(story, behaviour)), None)

    def _shows(self, story: Story, behaviour: Behaviour) -> bool:
        if story.failures is not None and not behaviour.share_of(story.failures):
            return False
        # A story that most runs show contains everything, so there both must have nearly the same runs.
        if 2 * len(story.runs) > self._head_runs and behaviour.role == "action":
            if not behaviour.is_detail:
                return _overlap(behaviour, story) >= _NEARLY_ALL
            if behaviour.variable.tool != story.seed.variable.tool:
                return _overlap(behaviour, story) >= _MOSTLY
        return story.seed.share_of(behaviour.runs) >= _MOSTLY


def _may_stand_for(behaviour: Behaviour, first: Behaviour) -> bool:
    """An effect follows from its finding's behaviour, unless it takes that one's place or says it better."""
    replaces = (behaviour.variable.kind, behaviour.way, first.way) == ("tool", "gained", "lost")
    return behaviour is first or replaces or isinstance(behaviour.variable, OfAction)


def _kinship(behaviour: Behaviour) -> Iterator[object]:
    """Equal for one argument of several tools, and for the arguments or programs of one tool."""
    variable = behaviour.variable
    if variable.kind == "argument" and variable.path:
        yield "argument", variable.path
    if variable.kind == "argument" or (isinstance(variable, OfAction) and variable.is_detail):
        yield "tool", variable.tool
