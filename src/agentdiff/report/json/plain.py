"""JSON for a result whose fields are all public, such as a history."""

import json

import msgspec


def render(result: object) -> str:
    """ASCII only, so that a terminal finds nothing to obey in it."""
    return json.dumps(msgspec.to_builtins(result), indent=2).replace("\x7f", "\\u007f") + "\n"
