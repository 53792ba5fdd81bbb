"""The attributes that count audio, images and lasting cache writes, which have rates of their own."""

from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.records import Span

_GENAI = (
    "audio",
    "image",
    "video",
    "details.",
    "cache_creation.eph",
    "cache_write_1h",
    "input_audio",
    "output_audio",
)
_MARKS = (
    *(f"gen_ai.usage.{name}" for name in _GENAI),
    *(
        f"llm.token_count.{side}_details.{media}"
        for side in ("prompt", "completion")
        for media in ("audio", "image")
    ),
    "agentdiff.usage.",
)


def _read_span(span: Span, reading: Reading) -> None:
    # What follows "gen_ai.usage.", "llm.token_count." or "agentdiff.usage." is the count's own name.
    found = {key.split(".", 2)[2]: value for key, value in span.attributes.items() if key.startswith(_MARKS)}
    reading.add_usage(found)


DIALECT = Dialect("genai", _MARKS, _read_span)
