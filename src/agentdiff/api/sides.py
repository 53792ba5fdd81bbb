"""What the two names on a command line stand for: the runs in a file, or one stored run."""

import dataclasses
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from agentdiff.api.sources import Loaded, load
from agentdiff.api.whole_texts import LoadedCohort
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural
from agentdiff.model.run import Cohort, Run
from agentdiff.model.selection import matches
from agentdiff.model.text import one_line

_DAMAGED = "A file is cut short or damaged, so runs may be missing."


@dataclass(frozen=True, kw_only=True)
class Side:
    cohort: Cohort
    file: Path | None = None
    """Set if that file holds these runs and no others."""
    is_suite: bool = False
    """It is the result of a suite, which is compared by its outcomes however few its runs."""
    warnings: Sequence[str] = ()
    """What was left out in reading it."""
    loaded: Loaded | None = None

    def for_pair(self) -> "Side":
        """The same side, with its runs as a comparison of two single runs takes them."""
        if self.loaded is None:
            return self
        runs = [self.loaded.for_pair(run) for run in self.cohort.runs]
        return dataclasses.replace(self, cohort=replace(self.cohort, runs=runs), loaded=None)

    def counterparts(self, candidate: Run) -> Sequence[Run]:
        """The runs that `candidate` is to be held against."""
        runs = self.cohort.runs
        if len({run.task for run in runs}) == 1:
            return runs
        if same := [run for run in runs if run.task == candidate.task]:
            return same
        raise AgentdiffError(
            f"{self.cohort.ref} holds several tasks, and not the candidate's. Choose with --task"
        )


@dataclass(frozen=True, kw_only=True)
class Sides:
    adapter: str = "auto"
    tasks: Sequence[str] = ()
    store: str | None = None
    run_by: str | None = None
    task_by: str | None = None

    def read(self, name: str) -> Side:
        """`FILE:KEY` is one run of a file, as the report of a comparison of two files names it."""
        # Unlike pathlib, these take a name that is too long to be a path for one that does not exist.
        if os.path.exists(name):  # noqa: PTH110
            return self._file(name)
        for file in accumulate(name.split(":"), "{}:{}".format):
            if os.path.isfile(file):  # noqa: PTH113
                side = self._file(file)
                runs = [run for run in side.cohort.runs if run.key == name]
                if not runs:
                    raise AgentdiffError(f"{file} has no run '{name.removeprefix(file)[1:]}'")
                return Side(cohort=Cohort(ref=name, runs=runs), loaded=side.loaded)
        return Side(cohort=Cohort(ref=name, runs=[self._stored(name)]))

    def _file(self, name: str) -> Side:
        path = Path(name)
        loaded = load(path, self.adapter, run_by=self.run_by, task_by=self.task_by)
        is_suite, runs = "tracediff" in loaded.formats, loaded.runs
        if not is_suite:
            runs = [replace(run, key=f"{name}:{number}") for number, run in enumerate(runs, 1)]
        chosen = [run for run in runs if not self.tasks or any(matches(run.task, t) for t in self.tasks)]
        if not chosen:
            known = one_line(", ".join(sorted({run.task for run in runs})), 300)
            raise AgentdiffError(f"{path} has no such task. It has: {known or 'none'}")
        # Only a comparison of cohorts can allow for what is lost.
        if loaded.damage and len(chosen) == 1:
            raise AgentdiffError("\n".join(loaded.damage))
        kept = f" The {plural(len(runs), 'run')} that could be read are compared."
        whole = len(chosen) == len(runs) and path.is_file()
        return Side(
            cohort=LoadedCohort(
                ref=name,
                runs=chosen,
                lost=(_DAMAGED,) if loaded.damage else (),
                location=name,
                adapter=self.adapter,
            ),
            file=path if whole else None,
            is_suite=is_suite,
            loaded=loaded,
            warnings=[
                *(f"{each.rstrip('.')}.{kept}" for each in loaded.damage),
                *(f"{name}: {each}" for each in loaded.warnings),
            ],
        )

    def _stored(self, name: str) -> Run:
        from agentdiff.api.reading import open_reader

        try:
            return open_reader(self.store, run_by=self.run_by, task_by=self.task_by).find_run(name)
        except AgentdiffError as error:
            if Path(name).suffix.startswith((".json", ".binpb", ".pb", ".gz", ".eval", ".traj")):
                raise AgentdiffError(f"{name}: No such file") from None
            raise AgentdiffError(f"'{name}' is no file, and {error}") from None
