"""`python -m agentdiff.app.github STEP`, as `action.yml` calls it."""

import sys

from agentdiff.app.github.compare import compare
from agentdiff.app.github.fetch import fetch
from agentdiff.app.github.job import Job, annotate
from agentdiff.app.github.publish import publish
from agentdiff.app.github.trust import check
from agentdiff.model.errors import AgentdiffError

try:
    {"check": check, "fetch": fetch, "compare": compare, "publish": publish}[sys.argv[1]](Job.current())
except AgentdiffError as error:
    annotate("error", str(error))
    sys.exit(error.exit_status)
