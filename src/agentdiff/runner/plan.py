"""What the user asked for, checked against the repository before anything is installed or spent."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

from agentdiff.diff.reruns import MAX_RUNS
from agentdiff.model.credentials import GITHUB_TOKENS
from agentdiff.model.errors import AgentdiffError
from agentdiff.model.numbers import some
from agentdiff.model.run import Run
from agentdiff.model.tasks import format_tasks
from agentdiff.project.git import WORKTREE, GitError, commit_tree, current_ref, git, resolve_commit, tree_of
from agentdiff.runner.process.variables import label_variables, labelled, read_env_files
from agentdiff.runner.request import Request

# Set inside a git hook, these would point the agent's git at the user's working tree.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
# Linux refuses a longer variable at 128 KiB.
_LONGEST_FILTER_BYTES = 100_000


@dataclass(frozen=True, kw_only=True)
class Side:
    """One of the two things that are compared: a commit, with the variables of its label."""

    name: str
    commit: str
    """What is checked out. One is made for uncommitted work, and for another ref's evaluator."""
    ref: str
    """What its runs are stored under."""
    label: str | None = None
    env: Mapping[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, kw_only=True)
class Plan:
    request: Request
    repository: Path
    app_dir: Path
    """Relative to the repository, as are `copies`."""
    copies: Sequence[Path]
    base: Side
    head: Side
    tasks: tuple[str, ...]

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.base, self.head

    @property
    def max_runs(self) -> int:
        return self.request.max_runs or max(MAX_RUNS, self.request.runs)

    @cached_property
    def tracked(self) -> frozenset[str]:
        """The files and directories of either ref."""
        listings = (
            git("ls-tree", "-rtz", "--name-only", side.commit, cwd=self.repository) for side in self.sides
        )
        return frozenset(name for listing in listings for name in listing.split("\0"))


def make_plan(request: Request) -> Plan:
    start = request.repo.resolve()
    try:
        repository = Path(git("rev-parse", "--show-toplevel", cwd=start)).resolve()
    except GitError as error:
        raise AgentdiffError(
            f"{start} is not in a git repository, so there are no refs to compare. "
            "`agentdiff exec --ref NAME` records runs without one."
        ) from error
    app_dir = _inside(repository, (start / request.app_dir).resolve(), "--app-dir")
    copies = [_inside(repository, Path(os.path.normpath(start / path)), "--copy") for path in request.copy]
    for path in copies:
        if not path.parts or ".git" in path.parts or not (repository / path).exists():
            raise AgentdiffError(f"--copy {path}: name an existing file or directory of the project")
    env = _environment([start / path for path in request.env_file])
    labels = _labels(request.label)
    if not request.base and not request.label:
        raise AgentdiffError(
            "name the ref to compare against, as in: agentdiff run --base main -- pytest evals/"
        )
    base = _side("base", request.base or request.head, labels[0], repository, env)
    head = _side("head", request.head, labels[1], repository, env)
    named = [*request.copy, *request.env_file, *request.outputs]
    _refuse_dirty_tree(request.head, repository, [Path(os.path.normpath(start / path)) for path in named])
    for side in (base, head):
        if app_dir.parts and not git(
            "ls-tree", "-d", side.commit, "--", f":(literal){app_dir}", cwd=repository
        ):
            raise AgentdiffError(
                f"the app directory {app_dir} does not exist at {side.name} ({side.commit[:12]}). "
                "Set --app-dir to one that both refs have."
            )
    tasks = tuple(listed(request.evals))
    return Plan(
        request=request,
        repository=repository,
        app_dir=app_dir,
        copies=copies,
        base=base,
        head=head,
        tasks=tasks,
    )


def listed(values: Iterable[str]) -> list[str]:
    """The items of a flag that is repeatable or comma-separated. A comma in brackets or braces is kept."""
    items = (item for value in values for item in re.split(r"\n|,(?![^{\[]*[}\]])", value))
    return [item.strip() for item in items if item.strip()]


def nameable(runs: Sequence[Run]) -> bool:
    """Whether the command can be asked for just the tasks of these runs. It must have named them itself."""
    names = format_tasks({run.task for run in runs}).encode(errors="replace")
    return bool(runs) and all(run.task_source == "tag" for run in runs) and len(names) < _LONGEST_FILTER_BYTES


def _environment(env_files: Sequence[Path]) -> dict[str, str]:
    inherited = {
        name: value for name, value in os.environ.items() if name not in (*GITHUB_TOKENS, *_GIT_PLACES)
    }
    return inherited | read_env_files(env_files)


def _inside(repository: Path, path: Path, flag: str) -> Path:
    if not path.is_relative_to(repository):
        raise AgentdiffError(f"{flag} {path} is outside the repository {repository}")
    return path.relative_to(repository)


def _labels(given: Sequence[str]) -> Sequence[str | None]:
    labels = listed(given) if len(given) == 1 else given
    if labels and (len(labels) != 2 or labels[0] == labels[1] or not all(labels)):
        raise AgentdiffError(
            "give two different labels, for base and then head: --label MODEL=small --label MODEL=large"
        )
    return labels or (None, None)


def _side(name: str, revision: str, label: str | None, repository: Path, env: Mapping[str, str]) -> Side:
    commit = ref = resolve_commit("HEAD" if revision == WORKTREE else revision, repository)
    if commit is None or ref is None:
        raise _unknown(name, revision, repository)
    if revision == WORKTREE and (ref := current_ref(repository) or commit) != commit:
        commit = commit_tree(tree_of(ref), commit, repository)
    return Side(
        name=name, commit=commit, ref=labelled(ref, label), label=label, env={**env, **label_variables(label)}
    )


def _unknown(name: str, revision: str, repository: Path) -> AgentdiffError:
    known = git("for-each-ref", "--format=%(refname:short)", cwd=repository).splitlines()
    near = [ref for ref in known if ref.endswith(f"/{revision}")] or get_close_matches(
        revision, known, n=1, cutoff=0.4
    )
    message = f"--{name}: git knows no commit '{revision}'."
    if near:
        message += f" Did you mean {' or '.join(near)}?"
    if git("rev-parse", "--is-shallow-repository", cwd=repository) == "true":
        message += " This clone is shallow: run `git fetch --unshallow`, or check out with fetch-depth: 0."
    return AgentdiffError(message if known else f"{message} This repository has no branches yet.")


def _refuse_dirty_tree(head: str, repository: Path, expected: Sequence[Path]) -> None:
    """Someone who names the branch that they are on probably expects their edits to be measured."""
    if head not in ("HEAD", "@", git("branch", "--show-current", cwd=repository)):
        return
    status = git(
        "--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames", cwd=repository
    )
    changed = [
        entry[3:]
        for entry in status.split("\0")[:-1]
        if not entry.startswith("??")
        or not ("__pycache__/" in entry or any(map((repository / entry[3:]).is_relative_to, expected)))
    ]
    if changed:
        raise AgentdiffError(
            f"the working tree has uncommitted changes ({some(changed)}), which a checkout of {head} would "
            "leave out. Commit them, or compare them as they are with --head WORKTREE."
        )
