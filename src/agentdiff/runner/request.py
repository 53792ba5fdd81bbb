"""The execution settings that `run` and `estimate` share. Each field is named after its flag."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from agentdiff.capture.modes import CaptureMode
from agentdiff.model.errors import AgentdiffError

InstallMode = Literal["scripts-off", "scripts-on", "none"]
Evaluator = Literal["head", "base", "each"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """Relative paths start from `repo`, except `results`, which starts from the app directory."""

    base: str
    head: str = "HEAD"
    command: Sequence[str] = ()
    runs: int = 3
    max_runs: int | None = None
    evals: Sequence[str] = ()
    label: Sequence[str] = ()
    repo: Path = Path()
    app_dir: Path = Path()
    install_mode: InstallMode = "scripts-off"
    env_file: Sequence[Path] = ()
    copy: Sequence[Path] = ()
    timeout: float = 3600
    max_concurrency: int | None = None
    max_spend: float | None = None
    cache: bool = False
    validity_path: Sequence[str] = ()
    suite: Path | None = None
    agent: str | None = None
    split: str | None = None
    results: Path | None = None
    allow_holdout_overrun: bool = False
    evaluator: Evaluator = "head"
    capture: CaptureMode = "auto"
    replay: bool = False
    forward: bool = False
    store: str | None = None
    run_by: str | None = None
    task_by: str | None = None
    redact: Sequence[str] | None = None
    outputs: Sequence[Path] = ()
    """The report files. Left from an earlier invocation, they do not make the tree dirty."""

    def __post_init__(self) -> None:
        if not self.repo.is_dir():
            raise AgentdiffError(f"--repo {self.repo} is not a directory")
        for name in ("runs", "timeout", "max_concurrency", "max_spend"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise AgentdiffError(f"--{name.replace('_', '-')} must be more than 0, not {value:g}")
        if self.max_runs is not None and self.max_runs < self.runs:
            raise AgentdiffError(
                f"--max-runs counts the first {self.runs} runs, so it cannot be {self.max_runs}"
            )
        for name, kind in (("install_mode", InstallMode), ("evaluator", Evaluator), ("capture", CaptureMode)):
            if getattr(self, name) not in get_args(kind):
                raise AgentdiffError(f"--{name.replace('_', '-')} must be one of {', '.join(get_args(kind))}")
