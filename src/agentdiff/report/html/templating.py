"""Jinja, set up so that whatever a template prints is text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from agentdiff.model import numbers
from agentdiff.model.text import one_line, printable
from agentdiff.report import causes, rows, wording

CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'"
)
"""Should any markup ever get through, it can neither run nor fetch anything."""


def _visible(value: Any) -> Any:
    """Control characters are spelled out, so that none can reverse the text around it."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


TEMPLATES = Environment(
    loader=PackageLoader("agentdiff.report.html"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_visible,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(
    causes=causes, numbers=numbers, rows=rows, wording=wording, content_policy=CONTENT_POLICY
)
TEMPLATES.filters["clip"] = one_line
