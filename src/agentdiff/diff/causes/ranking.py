"""From a comparison's findings and outcomes to its causes, worst first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from agentdiff.diff.causes.behaviours import (
    Baseline,
    Behaviour,
    Role,
    behaviours_of_findings,
    every_behaviour,
)
from agentdiff.diff.causes.failures import Link, Outcomes, links_to_failures
from agentdiff.diff.causes.stories import Story, folded, stories_of
from agentdiff.diff.causes.telling import Telling, tell
from agentdiff.diff.causes.write import CauseWriter, fails_with
from agentdiff.diff.findings.results import Results
from agentdiff.diff.report import Cause, Failures, Finding
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.diff.stats.arrays import joined, without
from agentdiff.model.settings import Settings

_MOST_WITH_EXAMPLES = 30
_ROLES_WORST_FIRST: tuple[Role, ...] = ("action", "result", "answer", "usage", "setup")

OfFinding = Mapping[str, Sequence[Behaviour]]


@dataclass(frozen=True, kw_only=True)
class Causes:
    """The fields of a `Report` that have the same names."""

    causes: tuple[Cause, ...] = ()
    failures: Failures | None = None
    fails_with: str | None = None


def causes_of(evidence: Evidence, results: Results, settings: Settings) -> Causes:
    """A comparison without findings has no causes, whatever its runs fail of."""
    if not (findings := [finding for finding in results.findings if not finding.waived]):
        return Causes()
    layout, outcomes = evidence.layout, Outcomes(evidence)
    baseline = Baseline(layout, outcomes.usual, layout.is_head)
    of_finding = behaviours_of_findings(findings, results.changes, evidence, baseline)
    tested = list(dict.fromkeys(each for own in of_finding.values() for each in own))
    fell = any((finding.kind, finding.direction) == ("pass_rate", "worse") for finding in findings)
    links = links_to_failures(evidence, outcomes, tested, pass_rate_fell=fell)
    stories = _stories(links, findings, of_finding, baseline)

    given = {each.id: each for each in every_behaviour(evidence, baseline, ["result"])} if stories else {}
    given |= {each.id: each for each in tested if each.role in ("result", "setup")}
    tellings = _tellings(
        stories,
        _with_role(findings, of_finding, "result", "setup"),
        of_finding,
        [*given.values()],
        baseline,
        settings,
    )
    causes = tuple(map(CauseWriter(evidence, outcomes, baseline, of_finding).cause, tellings))
    if not outcomes.failing.any() or not (fell or links):
        return Causes(causes=causes)
    failing = np.flatnonzero(outcomes.failing)
    explained = joined([own for telling in tellings if (own := telling.failures) is not None])
    return Causes(
        causes=causes,
        failures=Failures(explained=len(explained), of=len(failing)),
        fails_with=fails_with(layout, without(failing, explained)),
    )


def _with_role(findings: Sequence[Finding], of_finding: OfFinding, *roles: Role) -> list[Finding]:
    return [each for each in findings if each.id in of_finding and of_finding[each.id][0].role in roles]


def _confirmed(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.evidence == "confirmed"]


def _stories(
    links: Sequence[Link], findings: Sequence[Finding], of_finding: OfFinding, baseline: Baseline
) -> list[Story]:
    actions, answers, usage = (
        _with_role(findings, of_finding, role) for role in ("action", "answer", "usage")
    )
    # Suspects are the best account that there is of a confirmed change which nothing else explains.
    with_suspects = bool(_confirmed(findings)) and not links and not _confirmed(actions)
    told = [*actions, *_confirmed(answers)]
    stories = stories_of(links, told, of_finding, baseline.layout, with_suspects=with_suspects)
    stories = folded(sorted(stories, key=_worst_first))
    # Using less is worth a place among the causes only if there is nothing else to tell.
    usage = [finding for finding in _confirmed(usage) if finding.direction != "better" or not stories]
    return [*stories, *stories_of([], usage, of_finding, baseline.layout, with_suspects=False)]


def _tellings(
    stories: Sequence[Story],
    on_what_was_given: Sequence[Finding],
    of_finding: OfFinding,
    given: Sequence[Behaviour],
    baseline: Baseline,
    settings: Settings,
) -> list[Telling]:
    """A changed result, prompt or model belongs to the first story that follows it, or else is one itself."""
    waiting = {finding.id: finding for finding in on_what_was_given}
    tellings: list[Telling] = []

    def add(story: Story) -> None:
        has_example = len(tellings) < _MOST_WITH_EXAMPLES
        telling = (
            tell(story, given, baseline, settings.arguments) if has_example else Telling(story, story.seed)
        )
        ids = [finding.id for each in (*story.together, *telling.given) for _, finding in each.tested]
        story.findings += [waiting.pop(id_) for id_ in dict.fromkeys(ids) if id_ in waiting]
        tellings.append(telling)

    for story in stories:
        add(story)
    for finding in _confirmed(on_what_was_given):
        if finding.id in waiting:
            add(Story([of_finding[finding.id][0]]))
    return sorted(tellings, key=lambda telling: _worst_first(telling.story))


def _worst_first(story: Story) -> tuple[int, int, int, bool, int]:
    directions = {finding.direction for each in story.together for _, finding in each.tested}
    return (
        0 if story.failures is None else -len(story.failures),
        _ROLES_WORST_FIRST.index(story.seed.role),
        0 if "worse" in directions else 2 if directions == {"better"} else 1,
        all(each.is_detail for each in story.together),
        -len(story.runs),
    )
