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
# Only someone with write access can cause these, or choose the code that they run.
_BY_A_MAINTAINER = ("push", "merge_group", "workflow_dispatch", "schedule", "release", "repository_dispatch")
# These name the pull request's own repository, so a fork can be recognized.
_OF_A_PULL_REQUEST = ("pull_request", "pull_request_review", "pull_request_review_comment")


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
    tokens = list(filter(None, map(job.input, ("github-token", "checkout-token"))))
    copies = (
        name
        for name, value in job.env.items()
        if name.isidentifier() and any(token in value for token in tokens)
    )
    job.set_output("withheld", " ".join(dict.fromkeys([*GITHUB_TOKENS, *copies])))


def _refuse_untrusted_code(job: Job) -> None:
    """Only events that are known to be safe pass, so one that GitHub adds later is refused."""
    event = job.env.get("GITHUB_EVENT_NAME", "")
    origin = job.env["GITHUB_REPOSITORY"]
    if event == "workflow_run":
        # It is as safe as the event that started the earlier workflow.
        event, origin = job.field("workflow_run.event"), job.field("workflow_run.head_repository.full_name")
    elif event in _OF_A_PULL_REQUEST:
        origin = job.field("pull_request.head.repo.full_name")
    if event not in (*_BY_A_MAINTAINER, *_OF_A_PULL_REQUEST):
        raise AgentdiffError(
            f"Refusing {event or 'an unknown event'}: someone outside the repository could use it to run "
            "their code with this repository's secrets. Use the pull_request event."
        )
    # A fork that has been deleted has no name, and is still a fork.
    if origin != job.env["GITHUB_REPOSITORY"]:
        raise AgentdiffError(
            "Refusing a pull request from a fork: the comparison installs and runs its code. "
            "Review it, then push it to a branch of this repository."
        )
