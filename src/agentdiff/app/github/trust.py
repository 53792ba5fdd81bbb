"""The first step: refusing a job in which the compared code would get powers that its author lacks."""

import re

from agentdiff.app.github.job import Job
from agentdiff.model.credentials import GITHUB_TOKENS
from agentdiff.model.errors import AgentdiffError
from agentdiff.project.git import GitError, git

# What actions/checkout leaves behind: a header, a file that holds one, or an SSH key. Then a token in a URL.
_PERSISTED = re.compile(
    r"^http\.(.*\.)?extraheader=authorization|^includeif\..*git-credentials|^core\.sshcommand=.*-i "
    r"|^(remote|url)\..*https?://[^/\s]+@",
    re.IGNORECASE | re.MULTILINE,
)


def check(job: Job) -> None:
    if job.input("allow-untrusted-head") != "true":
        _refuse_untrusted_code(job)
    try:
        settings = git(
            "config", "--local", "--includes", "--list", cwd=job.workspace / job.input("working-directory")
        )
    except GitError as error:
        raise AgentdiffError(
            f"working-directory '{job.input('working-directory')}' is not in a git checkout. Run "
            "actions/checkout first, with fetch-depth: 0 and persist-credentials: false."
        ) from error
    if _PERSISTED.search(settings):
        raise AgentdiffError(
            "The checkout has persisted credentials, which the agent's code could read. "
            "Set persist-credentials: false on actions/checkout."
        )
    # The step that runs the agent is not given the token, so it cannot look for copies of it by itself.
    token = job.input("github-token")
    copies = (name for name, value in job.env.items() if token and token in value and name.isidentifier())
    job.set_output("withheld", " ".join(dict.fromkeys([*GITHUB_TOKENS, *copies])))


def _refuse_untrusted_code(job: Job) -> None:
    if job.env.get("GITHUB_EVENT_NAME") == "pull_request_target":
        raise AgentdiffError(
            "Refusing pull_request_target: it would run the pull request's code with this repository's "
            "secrets and write token. Use the pull_request event."
        )
    # A fork that has been deleted has no name, and is still a fork.
    for event, origin in (
        ("pull_request", "head.repo.full_name"),
        ("workflow_run", "head_repository.full_name"),
    ):
        if job.field(event) and job.field(f"{event}.{origin}") != job.env["GITHUB_REPOSITORY"]:
            raise AgentdiffError(
                "Refusing a pull request from a fork: the comparison installs and runs its code. "
                "Review it, then push it to a branch of this repository."
            )
