"""What the derived tables cost and save outside a comparison: many refs, huge spans, and bytes on disk.

python -m benchmarks.tables [refs] [bodies] [text]
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from agentdiff.runs.scan import Reader
from agentdiff_collector.records import Span
from agentdiff_collector.store import Store
from benchmarks.measure import HEADING, measure
from tests.support.runs import fill, run_spans

_RUN_PAGE = """
import sys
from agentdiff.app.web import Source
from agentdiff.app.web.addresses import Query
from agentdiff.app.web.pages import PAGES
print(PAGES["/run"](Source(store=sys.argv[1]), Query(sys.argv[2])))
"""


def refs(folder):
    """2,000 refs of ten runs each."""
    fill(folder, *([span for at in range(10) for span in run_spans(f"r{ref}", at=at)] for ref in range(2000)))
    for label, command in (
        ("`refs`, with no tables", ["refs"]),
        ("`refs`", ["refs"]),
        ("`runs --ref R`", ["runs", "--ref", "r1"]),
    ):
        print(measure("-m", "agentdiff", *command, "--store", folder).row(f"2,000 refs: {label}"), flush=True)


def bodies(folder):
    """One run of 100 requests and 100 tool calls. Each request repeats every 100 KB result so far."""
    root, chat, tool = run_spans()
    store, history, rng = fill(folder, [root]), [], random.Random(0)
    for step in range(100):
        result = rng.randbytes(50_000).hex()
        asked = chat.attributes | {"gen_ai.input.messages": json.dumps(history)}
        answered = tool.attributes | {"gen_ai.tool.call.result": result}
        store.append(
            [_child(root, 2 * step + at, attributes) for at, attributes in enumerate((asked, answered))]
        )
        history.append({"role": "tool", "parts": [{"type": "tool_call_response", "response": result}]})
    store.compact()
    shown = ["-m", "agentdiff", "show", root.trace_id, "--spans", "--store", folder]
    print(measure(*shown).row("200 steps: `show --spans`, with no tables"), flush=True)
    print(measure(*shown).row("200 steps: `show --spans`"), flush=True)
    [run] = Reader(folder).runs("main")
    print(
        measure("-c", _RUN_PAGE, folder, f"ref=main&key={run.key}").row("200 steps: the run's page"),
        flush=True,
    )


def text(folder):
    """Bytes a span, when no prompt, answer or result repeats."""
    rng = random.Random(0)

    def message(role):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": rng.randbytes(400).hex()}]}])

    spans = [
        span
        for at in range(2000)
        for span in run_spans(
            at=at,
            chat={"gen_ai.input.messages": message("user"), "gen_ai.output.messages": message("assistant")},
            tool={"gen_ai.tool.call.result": rng.randbytes(400).hex()},
        )
    ]
    [file] = fill(folder, spans).files()
    Reader(folder).derive()
    footer = pq.read_metadata(file.path)
    column = footer.schema.names.index("facts")
    facts = sum(
        footer.row_group(at).column(column).total_compressed_size for at in range(footer.num_row_groups)
    )
    tables = sum(path.stat().st_size for path in Store.open(folder).cache_dir.rglob("*.parquet"))
    stored, facts, tables = (size // len(spans) for size in (file.size, facts, tables))
    print(
        f"\nText that does not repeat: {stored} bytes a span, {facts} of them facts. The tables add {tables}."
    )


def _child(root, number, attributes):
    start, ids = root.start_ns + 1000 * number, {"trace_id": root.trace_id, "parent_span_id": root.span_id}
    times = {"start_ns": start, "end_ns": start + 500}
    return Span(
        origin=root.origin, span_id=f"{number + 1:016x}", name="step", attributes=attributes, **ids, **times
    )


if __name__ == "__main__":
    print(HEADING)
    for case in (refs, bodies, text):
        if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                case(Path(scratch, "store"))
