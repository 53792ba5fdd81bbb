"""Users' text in GitHub's Markdown."""

import html
import re

from agentdiff.model.text import one_line

# An underscore inside a word is never emphasis, and tools' names are full of them.
_SYNTAX = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions, references, addresses and emoji in the rendered text, where an escape is gone.
_LINKED = re.compile(r"@|#(?=\w)|:(?=\S)|\bwww(?=\.)|\bgh(?=-\d)", re.IGNORECASE)
_BLOCK_START = re.compile(r"^(\d*)([-+=.)])(?=[\s=-]|$)")
_ZERO_WIDTH_SPACE = "&#8203;"


def escape(text: str, limit: int | None = None) -> str:
    """`text` on one line that reads as itself: no markup, HTML, link or mention. Safe in a table's cell."""
    escaped = _SYNTAX.sub(r"\\\g<0>", html.escape(one_line(text, limit), quote=False))
    return _BLOCK_START.sub(r"\1\\\2", _LINKED.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", escaped))
