"""LangChain's and LangGraph's run metadata, wherever the instrumentor has put it."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import label, mapping
from agentdiff_collector.records import Attributes, Span

_PREFIXES = ("traceloop.association.properties.", "langsmith.metadata.")
_KEYS = ("lc_agent_name", "lc_tool_call_id", "thread_id", "session_id", "langgraph_node")
_SPREAD = [(key, prefix + key) for prefix in _PREFIXES for key in _KEYS]


def _read_span(span: Span, reading: Reading) -> None:
    facts = reading.facts
    metadata = _metadata(span.attributes)
    facts.agent = label(metadata.get("lc_agent_name")) or facts.agent
    facts.conversation = facts.conversation or label(metadata.get("session_id") or metadata.get("thread_id"))
    if facts.kind == "tool":
        reading.call_id = reading.call_id or metadata.get("lc_tool_call_id")
    elif facts.kind == "agent" and span.origin.scope_name == "openinference.instrumentation.langchain":
        # It takes for an agent whatever has the word in its name, parsers and edges included.
        is_node = span.name == metadata.get("langgraph_node") and span.name != "agent"
        if facts.agent or not (is_node or span.name == "AgentExecutor" or span.parent_span_id is None):
            facts.kind = "chain"


def _metadata(attributes: Attributes) -> Attributes:
    spread = {key: attributes[name] for key, name in _SPREAD if name in attributes}
    return spread or mapping(attributes.get("metadata"))


DIALECT = Dialect(
    "langchain", _PREFIXES, _read_span, scopes=("openinference.instrumentation.langchain", "mlflow")
)
