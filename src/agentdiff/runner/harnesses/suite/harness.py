"""A suite as something that the runner can execute: one worker process for each repeat."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import agentdiff
from agentdiff.capture.worker import jobs
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import plural
from agentdiff.model.tasks import is_selected
from agentdiff.model.terminal import say
from agentdiff.model.text import one_line
from agentdiff.project.config import current_project
from agentdiff.project.config.document import read_document
from agentdiff.project.git import git, project_root, tree_of
from agentdiff.runner.checkout.prepare import Checkout
from agentdiff.runner.harnesses.suite.grading import GradedRun, grade_attempts
from agentdiff.runner.harnesses.suite.holdout import check_budget, spend_use
from agentdiff.runner.harnesses.suite.schema import Task, checked_target
from agentdiff.runner.harnesses.suite.suite import Suite, read_suite
from agentdiff.runner.process.harness import Finished, Invocation, Outcome, RepeatContext
from agentdiff.runner.process.process import run_group

_SCORER_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class Graded:
    """A finished repeat."""

    runs: list[GradedRun]
    complete: bool
    refusal: str | None


class SuiteHarness:
    runs_tasks_concurrently = False

    def __init__(
        self,
        path: Path,
        *,
        app_dir: Path,
        agent: str | None,
        split: str | None,
        allow_holdout_overrun: bool,
        in_place: bool = False,
        redact: Sequence[str] | None = None,
    ) -> None:
        self.suite, self.split = read_suite(path), split or "dev"
        self._app_dir, self._agent, self._in_place = app_dir, agent, in_place
        self._allow_overrun, self._redact = allow_holdout_overrun, redact
        self._lock = threading.Lock()
        self._spent = False
        self._said: set[tuple[str, str]] = set()
        self._prepared: dict[str, tuple[Suite, list[Task]]] = {}
        self._agent_of(self.suite)
        if not self.suite.tasks(self.split):
            cure = "Raise holdout_fraction." if split == "holdout" else "Set holdout_fraction: 0."
            raise AgentdiffError(f"{path} has no tasks in its {self.split} split. {cure}")
        if self.split != "dev" and self.suite.tasks("holdout"):
            check_budget(self.suite, allow_overrun=allow_holdout_overrun)

    @property
    def identity(self) -> str:
        return f"suite {self.suite.hash} {self._agent} {self.split}"

    @property
    def evaluator_paths(self) -> Sequence[str]:
        folder = self.suite.path.resolve().parent
        templates = sorted({folder / task.workspace for task in self.suite.content.tasks if task.workspace})
        # A workspace that holds the suite holds the agent too, whose changes are what is being compared.
        fixtures = [path for path in templates if not folder.is_relative_to(path.resolve())]
        scorers = {check.value for task in self.suite.content.tasks for check in task.checks_of("python")}
        modules = {_file_of(target) for target in scorers} - {_file_of(self._agent_of(self.suite))}
        sources = [base / module for module in sorted(modules) for base in (self._app_dir, folder)]
        paths = (folder / self.suite.path.name, *fixtures, *sources)
        return [os.path.relpath(path, self._app_dir) for path in paths]

    @property
    def agent_paths(self) -> Sequence[str]:
        module = _file_of(self._agent_of(self.suite))
        folder = self.suite.path.resolve().parent
        return [module, os.path.relpath(folder / module, self._app_dir)]

    def task_names(self, checkout: Checkout, patterns: Sequence[str]) -> list[str]:
        return [task.id for task in self._suite_in(checkout.root).tasks(self.split)]

    @property
    def notes(self) -> list[str]:
        held_out = len(self.suite.tasks("holdout")) if self.split == "dev" else 0
        summary = f"The suite holds out {held_out} of {plural(len(self.suite.content.tasks), 'task')}"
        return [f"{summary}, which did not run. --split all includes them."] if held_out else []

    def prepare(self, this: RepeatContext) -> Invocation:
        suite = self._suite_in(this.root)
        tasks = [task for task in suite.tasks(self.split) if is_selected(task.id, this.tasks)]
        if not any(is_selected(task.id, this.tasks) for task in (*tasks, *self.suite.tasks(self.split))):
            raise AgentdiffError(f"--evals selects no task in the {self.split} split of {self.suite.path}")
        self._spend_holdout(this.tasks)
        self._prepared[this.repeat] = (suite, tasks)
        job = jobs.AgentJob(
            agent=self._own_agent(this) or self._agent_of(suite),
            scorers=[check.value for task in tasks for check in task.checks_of("python")],
            assignments=[_assignment(suite, task) for task in tasks],
            in_disposable_checkout=not self._in_place,
        )
        # A ref may depend on another version of agentdiff, whose worker would not understand this job.
        (this.scratch / "path").mkdir()
        (this.scratch / "path/agentdiff").symlink_to(agentdiff.__path__[0])
        return _worker(this, self._folder_in(this.root), "agent", job)

    def finish(self, this: RepeatContext, finished: Finished) -> Outcome:
        graded = self.grade(this, finished)
        for run in graded.runs:
            if run.failures and (key := (this.ref, run.observed.task)) not in self._said:
                self._said.add(key)
                reasons = current_project().redaction(self._redact).log("; ".join(run.failures))
                say(one_line(f"  {run.observed.task} failed at {this.ref[:12]}: {reasons}", 300), "dim")
        records = [record for run in graded.runs for record in run.records]
        return Outcome(records=records, notes=self.notes, crashed=not graded.complete)

    def grade(self, this: RepeatContext, finished: Finished) -> Graded:
        suite, tasks = self._prepared.pop(this.repeat)
        answers = list(jobs.read_all(this.scratch / "agent.answers"))
        attempts = [answer for answer in answers if isinstance(answer, jobs.Attempt)]
        return Graded(
            runs=grade_attempts(
                suite, attempts, finished.runs, lambda job: _score(this, self._folder_in(this.root), job)
            ),
            complete=len(attempts) == len(tasks),
            refusal=next((answer.reason for answer in answers if isinstance(answer, jobs.Refusal)), None),
        )

    def _suite_in(self, root: Path) -> Suite:
        """The ref's own copy of the suite. A ref from before the suite was written gets the user's."""
        own = self._folder_in(root) / self.suite.path.name
        return read_suite(own) if own.exists() and not self._in_place else self.suite

    def _folder_in(self, root: Path) -> Path:
        """The suite's folder in this checkout, from which the agent and scorers may be imported."""
        folder, repository = self.suite.path.parent.resolve(), project_root(self._app_dir)
        return root / folder.relative_to(repository) if folder.is_relative_to(repository) else folder

    def _own_agent(self, this: RepeatContext) -> str | None:
        """The agent that the ref's own suite names. The suite in the checkout may be the other ref's."""
        path = self._folder_in(this.root) / self.suite.path.name
        if self._agent or self._in_place or not path.is_relative_to(this.root):
            return None
        try:
            name = f"{tree_of(this.ref)}:{path.relative_to(this.root)}"
            (copy := this.scratch / path.name).write_bytes(
                os.fsencode(git("cat-file", "blob", name, cwd=this.root))
            )
            return checked_target(read_document(copy).content["agent"])
        except (AgentdiffError, KeyError, TypeError, ValueError):
            return None

    def _agent_of(self, suite: Suite) -> str:
        if not (agent := self._agent or suite.content.agent or self.suite.content.agent):
            raise AgentdiffError(
                f"name the agent: pass --agent module:function, or set 'agent' in {suite.path}"
            )
        try:
            return checked_target(agent)
        except ValueError as error:
            raise AgentdiffError(f"--agent {error}") from None

    def _spend_holdout(self, patterns: Sequence[str]) -> None:
        held_out = [task.id for task in self.suite.tasks("holdout") if is_selected(task.id, patterns)]
        with self._lock:
            if held_out and self.split != "dev" and not self._spent:
                number = spend_use(self.suite, held_out, allow_overrun=self._allow_overrun)
                say(f"Holdout use {number} of {self.suite.content.max_holdout_reveals}.")
                self._spent = True


def _file_of(target: str) -> str:
    module = target.rpartition(":")[0]
    return module if module.endswith(".py") else f"{module.replace('.', '/')}.py"


def _assignment(suite: Suite, task: Task) -> jobs.Assignment:
    return jobs.Assignment(
        task=task.id,
        turns=task.turns or [task.input],
        template=task.workspace and str((suite.path.parent / task.workspace).resolve()),
        measures_change=bool(task.checks_of("git-diff")),
    )


def _worker(this: RepeatContext, folder: Path, name: str, job: object) -> Invocation:
    job_file, answers = this.scratch / f"{name}.job", this.scratch / f"{name}.answers"
    jobs.append(job_file, job)
    search_path = filter(None, [this.env.get("PYTHONPATH"), str(this.scratch / "path")])
    return Invocation(
        command=[this.python, "-m", "agentdiff.capture.worker", str(job_file), str(answers), str(folder)],
        env={"PYTHONPATH": os.pathsep.join(search_path)},
    )


def _score(this: RepeatContext, folder: Path, job: jobs.ScoringJob) -> list[jobs.Score]:
    """Scorers run once the spans are in, and untraced, so that a judge's calls are not the agent's."""
    worker = _worker(this, folder, "scorers", job)
    untraced = replace(worker, env={**worker.env, "OTEL_SDK_DISABLED": "true", "AGENTDIFF_ACTIVE": None})
    log = this.scratch / "scorers.log"
    run_group(
        worker.command,
        cwd=this.app_dir,
        env=untraced.environment(this),
        stdout=log,
        stderr=log,
        timeout=_SCORER_SECONDS * len(job.requests),
        stop=threading.Event(),
    )
    return [
        answer for answer in jobs.read_all(this.scratch / "scorers.answers") if isinstance(answer, jobs.Score)
    ]
