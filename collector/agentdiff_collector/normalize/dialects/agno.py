"""Agno, whose instrumentors pass on each provider's counts as they came.

https://github.com/agno-agi/agno/tree/main/libs/agno/agno/models
"""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    provider, model = str(reading.provider).lower(), str(reading.model).lower()
    # Anthropic's and Bedrock's input counts leave the cache out, and so does the total that Agno adds up.
    if "anthropic" in provider or "bedrock" in provider or ("vertex" in provider and "claude" in model):
        reading.cache_is_apart = True


DIALECT = Dialect("agno", (), _read_span, scopes=("openinference.instrumentation.agno",))
