"""The step that writes the job summary and the sticky comment."""

import hashlib
from pathlib import Path

from agentdiff.app.github.comments import Comments, GitHubError
from agentdiff.app.github.job import Job, annotate

# GitHub refuses a comment of more than 65,536 characters.
_LONGEST_REPORT = 64_000
_WHAT_IS_COMPARED = ("working-directory", "command", "suite", "agent", "evals", "args")


def publish(job: Job) -> None:
    text = _report(job)
    job.append("GITHUB_STEP_SUMMARY", text)
    number, token = job.field("pull_request.number"), job.input("github-token")
    if not number or not token:
        return
    api = job.env.get("GITHUB_API_URL", "https://api.github.com")
    comments = Comments(api=api, repository=job.env["GITHUB_REPOSITORY"], number=number, token=token)
    try:
        job.set_output(
            "comment-url", comments.upsert(_marker(job), f"{text[:_LONGEST_REPORT]}\n\n{_footer(job)}")
        )
    except GitHubError as error:
        # The verdict stands without the comment, and a read-only token (as Dependabot has) is normal.
        annotate("warning", f"The report is in the job summary, but not on the pull request: {error}")


def _report(job: Job) -> str:
    if path := job.input("report-md"):
        return Path(path).read_text(encoding="utf-8")
    # Saying so replaces the report of an earlier push, which would otherwise pass for this one's.
    status = f" (exit status {code})" if (code := job.input("exit-code")) else ""
    return (
        f"## agentdiff: no verdict\n\nThe comparison could not be made{status}. The job's log has the cause."
    )


def _marker(job: Job) -> str:
    """Hidden text that is the same for every push, and differs between comparisons on one pull request."""
    place = (job.env.get("GITHUB_WORKFLOW"), job.env.get("GITHUB_JOB"))
    key = job.input("comment-key") or repr([*place, *map(job.input, _WHAT_IS_COMPARED)])
    return f"<!-- agentdiff:{hashlib.sha256(key.encode()).hexdigest()[:16]} -->"


def _footer(job: Job) -> str:
    server = job.env.get("GITHUB_SERVER_URL", "https://github.com")
    run = f"{server}/{job.env['GITHUB_REPOSITORY']}/actions/runs/{job.env.get('GITHUB_RUN_ID', '')}"
    return (
        f"<sub>For {job.field('pull_request.head.sha')}, from [this job]({run}). Updated on every push.</sub>"
    )
