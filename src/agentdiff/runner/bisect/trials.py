"""Makes the repeats of a bisection one at a time, taking them from the cache where it can."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from agentdiff.diff.bisect.search import MOST_REPEATS
from agentdiff.diff.bisect.signal import Signal
from agentdiff.model.errors import ComparisonError
from agentdiff.model.numbers import dollars, plural
from agentdiff.model.run import Run
from agentdiff.model.terminal import say
from agentdiff.runner.bisect.labels import SEARCH_LABEL
from agentdiff.runner.cache import RepeatCache
from agentdiff.runner.evaluator import EvaluatorFiles
from agentdiff.runner.health import RepeatResult
from agentdiff.runner.plan import Plan, Side
from agentdiff.runner.process.harness import Harness
from agentdiff.runner.process.process import CannotStart
from agentdiff.runner.process.variables import labelled
from agentdiff.runner.session import Session
from agentdiff.runs.scan import Reader

_FAULTS_TO_SKIP, _SILENCES_TO_SKIP, _TRIES_ONCE_IT_HAS_RUN = 2, 3, 8


class Stopped(Exception):
    """Ctrl-C was pressed, or the spend limit was reached."""


class Trials:
    def __init__(self, plan: Plan, harness: Harness, reader: Reader, session: Session) -> None:
        self.plan, self.reader, self.session, self._harness = plan, reader, session, harness
        session.is_quiet = True
        self.evaluator_files = EvaluatorFiles(plan, harness)
        self.evaluator = {"head": plan.head.commit, "base": plan.base.commit}.get(plan.request.evaluator)
        """The commit whose evaluator files measure every version, or None if each keeps its own."""
        self.tasks = plan.tasks
        """What the command is asked to run."""
        self.faults: dict[Side, str] = {}
        """Why each version that was skipped does not run."""
        self.seen: dict[Side, list[Sequence[Run]]] = defaultdict(list)
        """The runs of each repeat that gave a score."""
        self._cached: dict[tuple[Side, tuple[str, ...]], tuple[RepeatCache, list[RepeatResult]]] = {}
        self._used: set[str] = set()

    @property
    def reused(self) -> int:
        return len(self._used - {result.repeat for result in self.session.results})

    def version(self, commit: str, name: str | None = None, label: str = SEARCH_LABEL) -> Side:
        side = Side(
            name=name or commit[:7], commit=commit, ref=labelled(commit, label), env=self.plan.head.env
        )
        return self.measured(side)

    def measured(self, side: Side) -> Side:
        return self.evaluator_files.laid_over(side, self.evaluator) if self.evaluator else side

    def score(self, side: Side, signal: Signal) -> float | None:
        """The score of one more repeat. None if the version does not run, which one crash does not show."""
        failures: Counter[bool] = Counter()
        while side not in self.faults:
            if (result := self.repeat(side)) is None:
                break
            [score] = [None] if result.fault else signal.scores([result.runs])
            if score is not None:
                self.seen[side].append(result.runs)
                return score
            failures[result.fault is None] += 1
            is_hopeless = failures[False] >= _FAULTS_TO_SKIP or failures[True] >= _SILENCES_TO_SKIP
            if failures.total() >= _TRIES_ONCE_IT_HAS_RUN or (is_hopeless and not self.seen[side]):
                self._skip(side, result.fault.detail if result.fault else "broke in another way", result)
        return None

    def repeat(self, side: Side) -> RepeatResult | None:
        """One repeat that has not been used before. None if the version cannot even be installed."""
        session, (cache, stored) = self.session, self._cache_of(side)
        self.raise_if_stopped()
        earlier = {result.repeat for result in session.results}
        session.reuse([result for result in stored if result.repeat not in self._used][:1])
        try:
            session.run({side: 1}, self.tasks)
        except (ComparisonError, CannotStart) as error:
            self._skip(side, f"cannot be set up: {str(error).splitlines()[0]}")
            return None
        new = [result for result in session.results if result.repeat not in earlier]
        cache.add(new)
        self.raise_if_stopped()
        result = (new or session.reused)[-1]
        self._used.add(result.repeat)
        return result

    def offer(self, results: Sequence[RepeatResult]) -> None:
        """Let repeats that were made outside of `repeat` be used by it."""
        for result in results:
            if not result.fault and result.exit_status is not None and result.tasks == self.tasks:
                stored = self._cache_of(result.side)[1]
                stored += [result] if result.repeat not in {each.repeat for each in stored} else []

    def has_cached(self, side: Side) -> bool:
        return bool(self._cache_of(side)[1])

    @contextmanager
    def aloud(self) -> Iterator[None]:
        """Let the session describe its repeats, and show the logs of those that break."""
        self.session.is_quiet = False
        try:
            yield
        finally:
            self.session.is_quiet = True

    def raise_if_stopped(self) -> None:
        # A session stops when one side breaks twice, but here that is expected of some versions.
        if self.session.stopped == "broken":
            self.session.stopped = None
        if self.session.stopped:
            raise Stopped

    def tell(self, side: Side, news: str) -> None:
        """Show progress, with what has been spent so far."""
        spend = self.session.spend
        so_far = [plural(len(self._used), "repeat"), *([dollars(spend.known_usd)] if spend.known_usd else [])]
        say(f"  {side.name}: {news} [{', '.join(so_far)}]")

    def _skip(self, side: Side, reason: str, result: RepeatResult | None = None) -> None:
        self.faults[side] = reason
        logs = self.session.bench.keep_logs(result) if result else ()
        self.tell(side, f"skipped, since it {reason}" + (f" ({logs[-1]})" if logs else ""))

    def _cache_of(self, side: Side) -> tuple[RepeatCache, list[RepeatResult]]:
        """The version's cached repeats come oldest first, so that a resumed search takes the same path."""
        if (side, self.tasks) not in self._cached:
            request = replace(self.plan.request, runs=MOST_REPEATS, max_runs=None)
            cache = RepeatCache(
                replace(self.plan, request=request, tasks=self.tasks), self._harness, self.reader
            )
            self._cached[side, self.tasks] = cache, cache.repeats(side)[::-1] if request.cache else []
        return self._cached[side, self.tasks]

    def cache(self) -> RepeatCache | None:
        """For the repeats of both refs on all tasks."""
        return RepeatCache(self.plan, self._harness, self.reader) if self.plan.request.cache else None
