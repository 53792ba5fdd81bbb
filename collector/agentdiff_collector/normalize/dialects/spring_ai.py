"""Spring AI, whose spans have the operation "framework" for everything but a model request.

https://docs.spring.io/spring-ai/reference/observability/
"""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import label
from agentdiff_collector.records import Span

_CALL = {
    "spring.ai.tool.definition.name": "name",
    "spring.ai.tool.call.id": "call_id",
    "spring.ai.tool.call.arguments": "arguments",
    "spring.ai.tool.call.result": "result",
}
_QUERY = {"db.system": "name", "db.collection.name": "name", "db.vector.query.content": "arguments"}


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    kind = attributes.get("spring.ai.kind")
    if kind == "tool_call" or "spring.ai.tool.definition.name" in attributes:
        facts.kind = "tool"
        reading.take(attributes, _CALL)
    elif kind == "chat_client":
        facts.kind = "workflow"
        facts.conversation = facts.conversation or label(
            attributes.get("spring.ai.chat.client.conversation.id")
        )
    elif kind == "vector_store" and attributes.get("db.operation.name") == "query":
        facts.kind = "retrieval"
        reading.take(attributes, _QUERY)


DIALECT = Dialect("spring-ai", ("spring.ai.",), _read_span)
