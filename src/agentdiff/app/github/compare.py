"""The step that calls `agentdiff run`. It reports the exit status, and leaves failing to the last step."""

import json
import shlex
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from agentdiff.app.github.job import Job
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import git, merge_base

# Inputs that are flags of the same name.
_FLAGS = (
    "runs",
    "max-runs",
    "evals",
    "suite",
    "agent",
    "install-mode",
    "evaluator",
    "fail-on",
    "timeout",
    "max-spend",
    "max-cost-increase-pct",
    "max-input-token-increase-pct",
    "max-output-token-increase-pct",
    "max-duration-increase-pct",
)
# Files through which a process could set this step's outputs, or the environment of the step with the token.
_JOB_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def compare(job: Job) -> None:
    folder = job.workspace / job.input("working-directory")
    output = Path(tempfile.mkdtemp(prefix="agentdiff-report-", dir=job.env["RUNNER_TEMP"]))
    reports = {f"report-{suffix}": output / f"report.{suffix}" for suffix in ("md", "json", "html")}
    flags = {
        **refs_to_compare(job, folder),
        **{name: job.input(name) for name in _FLAGS},
        "validity-path": job.input("validity-paths"),
        **reports,
    }
    command = [
        job.input("executable"),
        "run",
        *(f"--{name}={value}" for name, value in flags.items() if value),
        *_words(job, "args"),
        "--",
        *_words(job, "command"),
    ]
    env = {
        name: value
        for name, value in job.env.items()
        if name not in _JOB_FILES and not name.startswith("INPUT_")
    }
    # The shell went to the action's source to start this; the agent should find nothing of that.
    env |= {"PWD": str(folder), "OLDPWD": str(job.workspace)}
    job.set_output("exit-code", subprocess.run(command, cwd=folder, env=env).returncode)
    for name, path in reports.items():
        if path.exists():
            job.set_output(name, path)
    with suppress(FileNotFoundError):
        job.set_output("verdict", json.loads(reports["report-json"].read_bytes())["verdict"])


def refs_to_compare(job: Job, folder: Path) -> dict[str, str]:
    head = job.input("head") or job.field("pull_request.head.sha") or git("rev-parse", "HEAD", cwd=folder)
    base = job.input("base") or job.field("pull_request.base.sha") or job.field("merge_group.base_sha")
    if not base:
        raise AgentdiffError("Set the input 'base': this event has no pull request to take it from.")
    if not job.input("base"):
        # What has reached the target branch since the pull request forked is not its doing.
        base = merge_base(base, head, folder)
    return {"base": base, "head": head}


def _words(job: Job, name: str) -> list[str]:
    try:
        return shlex.split(job.input(name).replace("\\\n", " "))
    except ValueError as error:
        raise AgentdiffError(f"The input '{name}' cannot be split into words: {error}.") from error
