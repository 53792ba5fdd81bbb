from pathlib import Path
from typing import Annotated

from typer import Argument


def suite(file: Annotated[Path, Argument(help="The suite.")] = Path("suite.yaml")) -> None:
    """Check a suite, and print its hash, its split and what is left of its holdout budget."""
    from agentdiff.model.text import one_line
    from agentdiff.runner.harnesses.suite.holdout import uses_of
    from agentdiff.runner.harnesses.suite.suite import read_suite

    found = read_suite(file)
    dev, holdout = ([task.id for task in found.tasks(split)] for split in ("dev", "holdout"))
    lines = {
        "suite": found.name,
        "hash": found.hash,
        "tasks": f"{len(dev) + len(holdout)} ({len(dev)} dev, {len(holdout)} holdout)",
        "dev": ", ".join(dev) or "none",
        "holdout": ", ".join(holdout) or "none",
        "holdout uses": f"{uses_of(found)} of {found.content.max_holdout_reveals}",
    }
    for label, text in lines.items():
        print(f"{label + ':':<14}{one_line(text)}")
