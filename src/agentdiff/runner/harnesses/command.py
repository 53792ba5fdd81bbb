"""Any command, with the outcomes from the file that it writes, if it writes one."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentdiff.importers.outcomes.files import read_rows
from agentdiff.importers.outcomes.joining import join
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.terminal import say
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, Pass


@dataclass(frozen=True)
class Command:
    command: Sequence[str]
    results: Path | None
    evaluator_paths: Sequence[str] = ()

    @property
    def identity(self) -> str:
        return f"{shlex.join(self.command)} {self.results}"

    @property
    def runs_tasks_concurrently(self) -> bool:
        # Passes that overlapped would write over each other's file.
        return self.results is not None and self.results.is_absolute()

    def prepare(self, this: Pass) -> Invocation:
        (this.scratch / "results.stamp").write_text(self._stamp(this))
        return Invocation(command=self.command)

    def finish(self, this: Pass, finished: Finished) -> Outcome:
        if self.results is None:
            return Outcome()
        try:
            if self._stamp(this) in ("", (this.scratch / "results.stamp").read_text()):
                raise AgentdiffError(f"the command did not write {self.results}")
            joined = join(read_rows(this.app_dir / self.results), finished.runs)
        except AgentdiffError as error:
            say(f"--results: {error}", style="red")
            return Outcome(notes=[f"A pass left no readable {self.results.name}."], crashed=True)
        for line in joined.remarks(show_values=True):
            say(f"  {line}", style="yellow")
        # A file that says nothing of any run leaves the pass as blind as a missing one.
        useless = finished.runs and not joined.records
        return Outcome(
            records=joined.records, notes=joined.remarks(show_values=False), crashed=True if useless else None
        )

    def _stamp(self, this: Pass) -> str:
        """Tells a file that this pass wrote from one that was committed, or left by an earlier pass."""
        path = self.results and this.app_dir / self.results
        return str(path.stat().st_mtime_ns) if path and path.exists() else ""
