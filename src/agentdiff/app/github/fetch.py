"""The step that downloads what the two refs need, while the token is still at hand.

actions/checkout leaves out the files of other commits in a sparse checkout, their LFS objects, and often
their submodules' commits. Checking each ref out once stores those locally, so that the step which runs
the agent needs no credentials. No code of either ref runs here.
"""

import base64
import os
from pathlib import Path

from agentdiff.app.github.compare import refs_to_compare
from agentdiff.app.github.job import Job
from agentdiff.project.git import git, resolve_commit
from agentdiff.runner.checkout.worktree import Worktree, scratch_area


def fetch(job: Job) -> None:
    folder = job.workspace / job.input("working-directory")
    repository = Path(git("rev-parse", "--show-toplevel", cwd=folder))
    commits = [resolve_commit(ref, folder) for ref in refs_to_compare(job, folder).values()]
    # The next step says which ref is unknown.
    if not (commits[0] and commits[1]) or not _needs_the_remote(repository):
        return
    os.environ.update(_credentials(job))
    with scratch_area(repository) as area:
        for number, commit in enumerate(filter(None, commits)):
            Worktree(repository, commit, area / str(number) / repository.name)
    # The report counts the changed lines of every file, also outside a sparse checkout.
    git("diff", "--numstat", "--no-ext-diff", "--no-textconv", commits[0], commits[1], "--", cwd=repository)


def _needs_the_remote(repository: Path) -> bool:
    settings = git("config", "--local", "--list", cwd=repository)
    common = repository / git("rev-parse", "--git-common-dir", cwd=repository)
    return ".promisor=" in settings or (common / "lfs").exists() or (repository / ".gitmodules").exists()


def _credentials(job: Job) -> dict[str, str]:
    """Settings for git in variables, so that nothing is written down. They apply to this server alone."""
    server = job.env.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/")
    if not (token := job.input("checkout-token") or job.input("github-token")):
        return {}
    secret = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    settings = {
        f"http.{server}/.extraheader": f"AUTHORIZATION: basic {secret}",
        f"url.{server}/.insteadOf": f"git@{server.partition('://')[2]}:",
    }
    first = int(job.env.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
    for number, (key, value) in enumerate(settings.items(), first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables
