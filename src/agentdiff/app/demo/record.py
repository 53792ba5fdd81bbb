"""Runs both versions of the demo's agent against a real collector."""

import os
import subprocess
import sys

from agentdiff.api.reading import open_reader
from agentdiff.model.errors import ComparisonError
from agentdiff.model.run import Cohort
from agentdiff.runner.process.collecting import collector_for
from agentdiff.runner.process.environment import child_environment, new_repeat

REPEATS = 5


def record_demo(location: str) -> tuple[Cohort, Cohort]:
    """Add runs at the refs `demo-base` and `demo-head` to the store, and return just those added."""
    repeat = new_repeat()
    # The user's own telemetry settings are meant for their agent.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
    with collector_for(location) as endpoint:
        for version in ("base", "head"):
            env = child_environment(endpoint, ref=f"demo-{version}", repeat=repeat, inherited=inherited)
            command = [sys.executable, "-P", "-m", "agentdiff.app.demo.agent", version, str(REPEATS)]
            if subprocess.run(command, env=env).returncode:
                raise ComparisonError("the demo's agent failed. Its own message is above.")
    reader = open_reader(location)
    base, head = (
        Cohort(ref=ref, runs=[run for run in reader.runs(ref) if run.repeat == repeat])
        for ref in ("demo-base", "demo-head")
    )
    return base, head
