"""The redaction rules in force, for whatever writes to the store."""

import os
from collections.abc import Sequence

from agentdiff.config.file import read_config
from agentdiff.errors import AgentdiffError
from agentdiff_collector.redaction import Redaction


def read_redaction(rules: Sequence[str] | None = None) -> Redaction:
    """`rules`, else those of `AGENTDIFF_REDACT`, else the config file's `redact`."""
    rules = rules or os.environ.get("AGENTDIFF_REDACT", "").split() or _configured()
    return Redaction(rules, fingerprint_key=os.environ.get("AGENTDIFF_FINGERPRINT_KEY", ""))


def _configured() -> list[str]:
    config = read_config()
    value = config.content.get("redact", [])
    rules = value if isinstance(value, list) else [value]
    if not all(isinstance(rule, str) for rule in rules):
        raise AgentdiffError(f'{config.path}: redact must be a list of rules, such as ["secrets"]')
    return rules
