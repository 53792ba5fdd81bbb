"""`agentdiff run` as a function."""

import os
import shlex
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from agentdiff.api.embedding import semantic_similarity
from agentdiff.api.errors import public_errors
from agentdiff.api.rules import run_queries, with_rules
from agentdiff.capture.modes import CaptureMode
from agentdiff.diff import Report, Settings
from agentdiff.model.errors import ExitStatus
from agentdiff.project.config import Project, using_project
from agentdiff.runner.comparison import Comparison, NothingToCompare, compare_refs
from agentdiff.runner.plan import make_plan
from agentdiff.runner.request import Evaluator, InstallMode, Request
from agentdiff.runner.session import reader_for

StrPath = str | os.PathLike[str]


def run(
    base: str,
    command: str | Sequence[str] = (),
    *,
    head: str = Request.head,
    runs: int = Request.runs,
    max_runs: int | None = None,
    evals: Sequence[str] = (),
    labels: tuple[str, str] | None = None,
    repo: StrPath = ".",
    app_dir: StrPath = ".",
    install_mode: InstallMode = Request.install_mode,
    env_file: StrPath | None = None,
    copy: Sequence[StrPath] = (),
    timeout: float = Request.timeout,
    max_concurrency: int | None = None,
    max_spend: float | None = None,
    cache: bool = False,
    validity_paths: Sequence[str] = (),
    suite: StrPath | None = None,
    agent: str | None = None,
    split: str | None = None,
    results: StrPath | None = None,
    store: StrPath | None = None,
    evaluator: Evaluator = Request.evaluator,
    capture: CaptureMode = Request.capture,
    replay: bool = False,
    forward: bool = False,
) -> Report:
    """Run `command` (or `suite`) repeatedly at two git refs, and report what head does differently.

    The keywords are the flags of `agentdiff run`. A crash, a timeout or a stop at `max_spend` is in the
    report's `validity`, and keeps the verdict from being green. Raises `AgentdiffError` for bad input, or
    when a side has no runs at all.
    """
    request = Request(
        base=base,
        command=shlex.split(command) if isinstance(command, str) else list(map(os.fspath, command)),
        head=head,
        runs=runs,
        max_runs=max_runs,
        evals=_each(evals),
        label=labels or (),
        repo=Path(repo),
        app_dir=Path(app_dir),
        install_mode=install_mode,
        env_file=[Path(env_file)] if env_file else [],
        copy=list(map(Path, _each(copy))),
        timeout=timeout,
        max_concurrency=max_concurrency,
        max_spend=max_spend,
        cache=cache,
        validity_path=_each(validity_paths),
        suite=Path(suite) if suite else None,
        agent=agent,
        split=split,
        results=Path(results) if results else None,
        store=os.fspath(store) if store else None,
        evaluator=evaluator,
        capture=capture,
        replay=replay,
        forward=forward,
    )
    with chdir(request.repo):
        project = Project.read()
    try:
        with public_errors(), using_project(project):
            comparison = run_comparison(request, project.settings())
    except NothingToCompare as error:
        if error.exit_status is ExitStatus.INTERRUPTED:
            raise KeyboardInterrupt from None
        raise
    if comparison.trouble is ExitStatus.INTERRUPTED:
        raise KeyboardInterrupt
    return comparison.report


def run_comparison(request: Request, settings: Settings) -> Comparison:
    """Run both refs, compare them, and check the rules."""
    # A mistake in a query should cost no runs.
    if any(rule.sql for rule in settings.rules):
        run_queries(settings.rules, reader_for(make_plan(request)))
    done = compare_refs(request, settings, semantic_similarity(settings.similarity))
    return replace(done, report=with_rules(done.report, *done.every_run, settings, done.reader))


def _each(values: Sequence[StrPath]) -> list[str]:
    """A lone string is a sequence too, of letters, which nobody means."""
    return [values] if isinstance(values, str) else [os.fspath(value) for value in values]
