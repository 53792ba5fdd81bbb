"""`python -m agentdiff.github STEP`, as `action.yml` calls it."""

import sys

from agentdiff.errors import AgentdiffError
from agentdiff.github.compare import compare
from agentdiff.github.job import Job, annotate
from agentdiff.github.publish import publish
from agentdiff.github.trust import check

try:
    {"check": check, "compare": compare, "publish": publish}[sys.argv[1]](Job.current())
except AgentdiffError as error:
    annotate("error", str(error))
    sys.exit(error.exit_status)
