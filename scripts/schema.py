"""Writes docs/report.schema.json from the fields of the report."""

import json
from pathlib import Path

from agentdiff.report.json.cohort import schema

(Path(__file__).parents[1] / "docs/report.schema.json").write_text(json.dumps(schema(), indent=2) + "\n")
