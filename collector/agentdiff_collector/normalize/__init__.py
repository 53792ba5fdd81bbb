"""Reads one span or log record, in whatever dialect, into the facts that assembly needs.

It sees one record at a time. All that takes two records to know is left to `agentdiff.runs.assemble`.
"""

from agentdiff_collector.masks import masked
from agentdiff_collector.normalize.facts import VERSION, Call, Evaluation, Facts, Outcome, Result, Usage
from agentdiff_collector.normalize.record import FACTS_KEY, facts_of
from agentdiff_collector.normalize.tags import Tags, tags_of
from agentdiff_collector.normalize.text import clip

__all__ = [
    "FACTS_KEY",
    "VERSION",
    "Call",
    "Evaluation",
    "Facts",
    "Outcome",
    "Result",
    "Tags",
    "Usage",
    "clip",
    "facts_of",
    "masked",
    "tags_of",
]
