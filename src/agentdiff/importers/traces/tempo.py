"""OTLP/JSON under other keys, as Grafana Tempo exports it and as Jaeger's API v3 returns it.

https://grafana.com/docs/tempo/latest/api_docs/
"""

import json
from collections.abc import Iterator

from agentdiff.importers.files.source import Source
from agentdiff.importers.traces.format import Format, Object, first_in
from agentdiff_collector.normalize.values import first, listed, mapping
from agentdiff_collector.otlp import json_items
from agentdiff_collector.records import Record

_ID_LENGTHS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


def _batches(document: Object) -> list[Object]:
    holder = mapping(first(document, ("trace", "result"))) or document
    return [mapping(batch) for batch in listed(first(holder, ("batches", "resourceSpans")))]


def _read(source: Source) -> Iterator[list[Record]]:
    for entry in source.objects("batches"):
        request = {"resourceSpans": [_current(batch) for batch in _batches(entry) or [entry]]}
        items = list(json_items(json.dumps(request).encode()))
        source.drop("spans that are not valid OTLP", sum(item.record is None for item in items))
        yield [item.record for item in items if item.record]


def _current(batch: Object) -> Object:
    """Grafana uses the names that scopes had before OTLP 0.15, and leaves out an id's leading zeros."""
    scopes = [
        {
            "scope": first(scope, ("scope", "instrumentationLibrary")),
            "spans": [_with_whole_ids(mapping(span)) for span in listed(scope.get("spans"))],
        }
        for scope in map(mapping, listed(first(batch, ("scopeSpans", "instrumentationLibrarySpans"))))
    ]
    return {"resource": batch.get("resource"), "scopeSpans": scopes}


def _with_whole_ids(span: Object) -> Object:
    ids = {key: str(span[key]) for key in _ID_LENGTHS if span.get(key)}
    return span | {key: text.zfill(_ID_LENGTHS[key]) for key, text in ids.items() if not text.endswith("=")}


FORMAT = Format(
    name="tempo",
    title="Tempo traces",
    recognises=lambda opening: (
        "resourceSpans" not in opening
        and not first_in(_batches(opening))
        .keys()
        .isdisjoint(("resource", "scopeSpans", "instrumentationLibrarySpans"))
    ),
    records=_read,
    unit="trace",
)
