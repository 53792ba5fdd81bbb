"""Searches the commits between good and bad. A commit has the change if the guilty one is its ancestor."""

import numpy as np

from agentdiff.diff.bisect.result import Candidate
from agentdiff.diff.bisect.search import Search, hinted
from agentdiff.diff.stats.arrays import Bools, Floats
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import percent, plural
from agentdiff.model.terminal import say
from agentdiff.project.commits import Commit, commits_in, commits_of
from agentdiff.project.git import GitError, git
from agentdiff.runner.bisect.reproducing import Attempt, Trail
from agentdiff.runner.bisect.trials import Trials
from agentdiff.runner.plan import Plan, Side
from agentdiff.runs.scan.many_refs import runs_of_refs

MOST_COMMITS = 5000

_MOST_CANDIDATES, _WORTH_LISTING = 20, 0.99


class Range:
    """The commits that may be guilty, parents first."""

    def __init__(self, plan: Plan) -> None:
        good, bad, repository = plan.base.commit, plan.head.commit, plan.repository
        try:
            fork = git("merge-base", good, bad, cwd=repository)
        except GitError:
            raise AgentdiffError(
                "good and bad share no history. In a shallow clone, run `git fetch --unshallow`"
            ) from None
        if fork == bad:
            relation = "the same commit as" if good == bad else "an ancestor of"
            raise AgentdiffError(
                f"--bad is {relation} --good, so no commit lies between them. Good is the older."
            )
        self.commits = commits_in(f"{good}..{bad}", repository)
        if len(self.commits) > MOST_COMMITS:
            raise AgentdiffError(
                f"{len(self.commits):,} commits lie between the refs, and the limit is {MOST_COMMITS:,}. "
                "Give a later --good."
            )
        self.size = len(self.commits)
        self.fork: Commit | None = None
        """Where bad left good's branch, if good has moved on since. The change may be there already."""
        if fork != good:
            self.fork = commits_of([fork], repository)[fork]
            self.commits.insert(0, self.fork)
        self.contains = self._ancestry()

    def _ancestry(self) -> Bools:
        numbers = {commit.hash: at for at, commit in enumerate(self.commits)}
        contains = np.eye(len(self.commits), dtype=bool)
        contains[:, 0] |= self.fork is not None
        for at, commit in enumerate(self.commits):
            for parent in filter(numbers.__contains__, commit.parents):
                contains[at] |= contains[numbers[parent]]
        return contains


class CommitSearch:
    def __init__(self, trials: Trials, commits: Range, attempt: Attempt) -> None:
        self._trials, self._range, self._attempt = trials, commits, attempt
        self._sides: dict[int, Side] = {}
        self.search = Search(commits.contains, attempt.change.known)

    def run(self) -> bool:
        """Stored runs and a cleaner behaviour only hint where to look. The change itself decides."""
        attempt, trails = self._attempt, self._attempt.trails
        if len(self._range.commits) == 1:
            return True
        say(f"Searching {plural(self._range.size, 'commit')}.", style="bold")
        prior, is_settled = self._hint_of_stored_runs(trails[0]), False
        for trail in trails:
            self.search = search = Search(self._range.contains, trail.known, prior)
            for at, side in self._sides.items():
                for score in trail.signal.scores(self._trials.seen[side]):
                    if score is not None:
                        search.record(at, score)
                search.runnable[at] = side not in self._trials.faults
            is_settled = search.run(lambda at: self._observe(at, trail))  # noqa: B023
            trail.known = search.learned()
            prior = hinted(search.probabilities)
            if trail is attempt.lead:
                guide = search.probabilities.argmax()
        if attempt.lead and guide not in search.leaders():
            attempt.lead = None
        return is_settled

    @property
    def leaders(self) -> list[Commit]:
        """The guilty commit, or the few that only commits which do not run could tell apart."""
        return [self._range.commits[at] for at in self.search.leaders()]

    @property
    def first_to_show_it(self) -> Commit:
        """The earliest commit that has all the leaders in it and is not known to be broken."""
        has_all = self._range.contains[:, self.search.leaders()].all(axis=1) & self.search.runnable
        return self._range.commits[int(has_all.argmax())]

    @property
    def skipped(self) -> tuple[str, ...]:
        return tuple(self._range.commits[at].hash for at in np.flatnonzero(~self.search.runnable))

    def candidates(self) -> list[Candidate]:
        """The most probable first. Among equals, one that runs comes before one that does not."""
        chances, runnable = self.search.probabilities, self.search.runnable
        order = np.lexsort((~runnable, -chances.round(9)))[:_MOST_CANDIDATES]
        return [
            Candidate(
                commit=(commit := self._range.commits[at]).hash,
                subject=commit.subject,
                author=commit.author,
                probability=round(float(chances[at]), 4),
                runs=bool(runnable[at]),
            )
            for at in order[: np.searchsorted(chances[order].cumsum(), _WORTH_LISTING) + 1]
        ]

    def _observe(self, at: int, trail: Trail) -> float | None:
        commits, search = self._range.commits, self.search
        if at not in self._sides:
            self._sides[at] = self._trials.version(commits[at].hash)
        if (score := self._trials.score(self._sides[at], trail.signal)) is not None:
            best = int(search.probabilities.argmax())
            leading = f"{commits[best].hash[:7]} led with {percent(search.probabilities[best])}"
            shown = "shows it" if score > search.cut else "does not show it"
            self._trials.tell(self._sides[at], f"{shown}; {leading}")
        return score

    def _hint_of_stored_runs(self, trail: Trail) -> Floats | None:
        """They may come from another day, command or evaluator, so they cannot settle anything alone."""
        numbers = {commit.hash: at for at, commit in enumerate(self._range.commits[:-1])}
        runs = runs_of_refs(self._trials.reader, list(numbers))[0]
        runs = runs.take(runs.among("task", trail.signal.tasks))
        if not runs:
            return None
        refs, repeats = zip(
            *((ref, list(runs.take(own[-30:]))) for ref, own in runs.column("ref").groups()), strict=True
        )
        search = Search(self._range.contains, trail.known)
        for ref, score in zip(refs, trail.signal.scores(repeats), strict=True):
            search.record(numbers[ref], score)
        say(f"  Stored runs of {plural(len(refs), 'commit')} say where to look first.")
        return hinted(search.probabilities)
