from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

from agentdiff.model.errors import ExitStatus


def git_diff(
    base: Annotated[
        str | None,
        Option(metavar="REF", help="Measure from where this branch left REF. Default: base_commit, or HEAD."),
    ] = None,
    config: Annotated[
        Path | None,
        # AGENTDIFF_CONFIG already names the settings file.
        Option(metavar="FILE", envvar="AGENTDIFF_GIT_DIFF_CONFIG", help="YAML with the limits to assert."),
    ] = None,
    format: Annotated[Literal["text", "json"], Option(help="What to print.")] = "text",
) -> None:
    """Measure the size and spread of a change, uncommitted and untracked files included."""
    from agentdiff.runner.harnesses.git_diff.evaluation import evaluate
    from agentdiff.runner.harnesses.git_diff.limits import Settings, read_settings

    settings = read_settings(config) if config else Settings()
    evaluation = evaluate(base or settings.base_commit or "HEAD", settings.assertions, Path.cwd())
    print(evaluation.as_json() if format == "json" else evaluation.as_text())
    if not evaluation.passed:
        raise Exit(ExitStatus.GATE_FAILED)
