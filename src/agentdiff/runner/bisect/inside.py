"""Goes inside the guilty commit: finds the smallest edit that makes the change, and confirms it."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Literal

from agentdiff.diff.bisect.minimize import Minimizer, shows_change
from agentdiff.diff.bisect.result import Confirmation, Edit
from agentdiff.model.numbers import plural
from agentdiff.model.terminal import say
from agentdiff.project.commits import Commit
from agentdiff.project.git import empty_tree, merge_base
from agentdiff.runner.bisect.labels import CHECK_LABEL
from agentdiff.runner.bisect.patch import Hunk, Part, Patch
from agentdiff.runner.bisect.reproducing import Attempt, Trail
from agentdiff.runner.bisect.trials import Trials
from agentdiff.runner.plan import Side

_FEWEST_CONFIRMING_REPEATS = 3
_MOST_SEPARATE_CAUSES = 4


class EditSearch:
    def __init__(self, trials: Trials, attempt: Attempt, suspects: Sequence[Commit], last: Commit) -> None:
        """The patch reaches from before the first of `suspects` to `last`."""
        self._trials, self._attempt, self._suspects = trials, attempt, suspects
        self._repository = repository = trials.plan.repository
        parents = suspects[0].parents
        # A merge can break what works on both sides, so the edits of both are tried.
        before = merge_base(parents[0], parents[-1], repository) if parents else last.hash
        old, new, bad = (trials.version(each).commit for each in (before, last.hash, trials.plan.head.commit))
        self._patch, self._later = Patch(repository, old, new), Patch(repository, new, bad)
        self._sides: dict[frozenset[Part], Side] = {}
        self._found: list[Part] = []
        self.confirmation: Confirmation | None = None
        self.notes: list[str] = []

    @property
    def edits(self) -> tuple[Edit, ...]:
        in_order = sorted(self._found, key=lambda part: part.position)
        return tuple(self._patch.edit_of(part, self._later) for part in in_order)

    def run(self) -> None:
        if not self._patch.hunks:
            return
        say(f"Searching the {plural(len(self._patch.hunks), 'hunk')} of the commit.", style="bold")
        for trail in self._attempt.trails:
            self._found, rest = [], self._patch.hunks
            for _ in range(_MOST_SEPARATE_CAUSES):
                self._found += self._smallest(rest, trail)
                if self._confirm():
                    return
                # Another edit of the commit may be enough by itself.
                rest = [left for hunk in rest if (left := tuple(p for p in hunk if p not in self._found))]
                if not rest or not shows_change(trail.known, partial(self._observe, trail, rest)):
                    break

    def author_of_edits(self) -> Commit | None:
        """The one suspect that wrote all of the edits, if there is one."""
        wanted = {
            (part.new.path, self._patch.texts_of(part)[1] or self._patch.texts_of(part)[0])
            for part in self._found
        }
        authors = []
        for commit in self._suspects:
            parent = commit.parents[0] if commit.parents else empty_tree(self._repository)
            own = Patch(self._repository, parent, commit.hash)
            written = {(part.new.path, own.texts_of(part)[1] or own.texts_of(part)[0]) for part in own.parts}
            authors += [commit] if wanted and wanted <= written else []
        return authors[0] if len(authors) == 1 else None

    def _smallest(self, hunks: Sequence[Hunk], trail: Trail) -> list[Part]:
        minimizer = Minimizer[Hunk](partial(self._observe, trail), trail.known)
        hunks = minimizer.smallest(hunks)
        lines = [(part,) for hunk in hunks for part in hunk]
        if len(lines) > len(hunks):
            say(f"Searching the {plural(len(lines), 'line')} that are left.", style="bold")
            hunks = minimizer.smallest(lines)
        return [part for hunk in hunks for part in hunk]

    def _observe(self, trail: Trail, hunks: Collection[Hunk]) -> float | None:
        parts = frozenset(part for hunk in hunks for part in hunk)
        if parts not in self._sides:
            name = (
                f"subset {len(self._sides) + 1}, {len(parts):,} of {plural(len(self._patch.parts), 'line')}"
            )
            self._sides[parts] = self._trials.version(self._patch.commit_with(parts), name)
        return self._score(self._sides[parts], trail)

    def _score(self, side: Side, trail: Trail) -> float | None:
        if (score := self._trials.score(side, trail.signal)) is not None:
            self._trials.tell(side, "shows it" if score > trail.known.cut else "does not show it")
        return score

    def _confirm(self) -> bool:
        """Take the edits out of bad, and if that does not cure it, out of the commit. The change decides."""
        say("Confirming on fresh repeats.", style="bold")
        self.notes = []
        without = self._patch.taken_out(self._found, self._later)
        self.confirmation = at_bad = self._check(without, "bad") if without else None
        if self._later.hunks and not (at_bad and at_bad.holds):
            rest = [part for part in self._patch.parts if part not in self._found]
            self.confirmation = self._check(self._patch.commit_with(rest), "commit") or at_bad
            if at_bad and self.confirmation and self.confirmation.holds:
                self.notes = ["Bad still shows the change without the edit, so a later commit makes it too."]
            elif not without:
                self.notes = ["Later commits changed the same lines, so the edit cannot be taken out of bad."]
        return bool(self.confirmation and self.confirmation.holds)

    def _check(self, commit: str, at: Literal["bad", "commit"]) -> Confirmation | None:
        trail, scores = self._attempt.change, []
        side = self._trials.version(commit, f"{at} without the edit", CHECK_LABEL)

        def observe() -> float | None:
            if (score := self._score(side, trail)) is not None:
                scores.append(score)
            return score

        if (shows := shows_change(trail.known, observe, _FEWEST_CONFIRMING_REPEATS)) is None:
            return None
        shown = sum(score > trail.known.cut for score in scores)
        return Confirmation(at=at, holds=not shows, shown=shown, repeats=len(scores))
