"""Lets an agent that imports tracediff's adapters run after that package is uninstalled."""

import sys
from importlib.util import find_spec
from types import ModuleType

from agentdiff.capture import adapters


def alias_tracediff() -> None:
    if find_spec("tracediff"):
        return
    package = ModuleType("tracediff")
    vars(package).update(
        {name: getattr(adapters, name) for name in adapters.__all__ if name.startswith("from_")},
        Step=adapters.Entry,
        Trace=adapters.Transcript,
        normalize_trace=adapters.transcript_of,
        TOOL_CALL=adapters.transcript.TOOL_CALL,
        LLM=adapters.transcript.LLM,
        MESSAGE=adapters.transcript.MESSAGE,
        adapters=package,
        trace=package,
        __path__=[],
    )
    sys.modules.update(dict.fromkeys(("tracediff", "tracediff.adapters", "tracediff.trace"), package))
