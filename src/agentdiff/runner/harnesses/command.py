"""Any command, with the outcomes from the file that it writes, if it writes one."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentdiff.importers.outcomes.files import read_rows
from agentdiff.importers.outcomes.joining import join
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.terminal import say
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, RepeatContext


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
        # Repeats that overlapped would write over each other's file.
        return self.results is not None and self.results.is_absolute()

    def task_names(self, checkout: Checkout, patterns: Sequence[str]) -> list[str] | None:
        """pytest can list its tests. The tasks of any other command are known only once it has run."""
        if self.results is not None or "pytest" not in (Path(word).name for word in self.command):
            return None
        command = checkout.command([*self.command, "--collect-only", "--verbosity=-1", "--color=no"])
        status, output = checkout.output_of(command, {"OTEL_SDK_DISABLED": "true"})
        return [line for line in output.splitlines() if re.match(r"\S+::", line)] if status == 0 else None

    def prepare(self, this: RepeatContext) -> Invocation:
        (this.scratch / "results.stamp").write_text(self._stamp(this))
        return Invocation(command=self.command)

    def finish(self, this: RepeatContext, finished: Finished) -> Outcome:
        if self.results is None:
            return Outcome()
        try:
            if self._stamp(this) in ("", (this.scratch / "results.stamp").read_text()):
                raise AgentdiffError(f"the command did not write {self.results}")
            joined = join(read_rows(this.app_dir / self.results), finished.runs)
        except AgentdiffError as error:
            say(f"--results: {error}", style="red")
            return Outcome(notes=[f"A repeat left no readable {self.results.name}."], crashed=True)
        for line in joined.remarks(show_values=True):
            say(f"  {line}", style="yellow")
        # A file that says nothing of any run leaves the repeat as blind as a missing one.
        useless = finished.runs and not joined.records
        return Outcome(
            records=joined.records, notes=joined.remarks(show_values=False), crashed=True if useless else None
        )

    def _stamp(self, this: RepeatContext) -> str:
        """Tells a file that this repeat wrote from one that was committed, or left by an earlier repeat."""
        path = self.results and this.app_dir / self.results
        return str(path.stat().st_mtime_ns) if path and path.exists() else ""
