import json
import random

import msgspec
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdiff_collector import normalize
from agentdiff_collector.rows import table_of
from agentdiff_collector.rows.pointers import whole_facts
from tests.support.runs import fill, run_spans

TEXTS = st.builds(
    lambda piece, times: piece * times,
    st.text('ab "\\\né😀\0\x7f/1,;', min_size=1, max_size=12) | st.just("\x7f000000001000020"),
    st.sampled_from([1, 70, 2100]),
)


def spans_saying(prompt, answer, argument, result, *, ascii_only=True):
    call = {"type": "tool_call", "name": "issue_refund", "arguments": json.dumps({"note": argument})}
    messages = {
        "gen_ai.input.messages": [{"role": "user", "parts": [{"type": "text", "content": prompt}]}],
        "gen_ai.output.messages": [
            {"role": "assistant", "parts": [{"type": "text", "content": answer}, call]}
        ],
    }
    return run_spans(
        chat={key: json.dumps(value, ensure_ascii=ascii_only) for key, value in messages.items()},
        tool={"gen_ai.tool.call.arguments": call["arguments"], "gen_ai.tool.call.result": result},
    )


@settings(max_examples=60)
@given(TEXTS, TEXTS, TEXTS, TEXTS, st.booleans())
def test_stored_facts_are_json_and_read_back_as_they_were(prompt, answer, argument, result, ascii_only):
    spans = spans_saying(prompt, answer, argument, result, ascii_only=ascii_only)
    rows = table_of(spans)

    assert all(json.loads(stored)["kind"] for stored in rows["facts"].to_pylist())
    read = msgspec.json.decode(whole_facts(rows), type=list[normalize.Facts])
    assert read == list(map(normalize.facts_of, spans))


def test_text_that_does_not_repeat_is_stored_once(tmp_path):
    rng = random.Random(0)
    runs = [spans_saying(*(f'"é"\n{rng.randbytes(400).hex()}' for _ in range(4))) for _ in range(50)]
    [file] = fill(tmp_path, [span for spans in runs for span in spans]).files()

    group = pq.read_metadata(file.path).row_group(0)
    sizes = {column.path_in_schema: column.total_compressed_size for column in map(group.column, range(22))}

    assert sizes["facts"] < sizes["attributes"] / 20
