"""Large stores for the benchmarks: a noisy support agent, ten spans a run, with prompts.

One set of runs is made through the real write path, and its rows are then copied under new ids, so that ten
million spans take minutes. The ref `head` refunds ten times too much in `task-0`.

    python -m benchmarks.stores DIR --spans 1000000
"""

import argparse
import json
import random
import time

import pyarrow as pa
import pyarrow.compute as pc

from agentdiff_collector.records import Origin, Span
from agentdiff_collector.rows import SCHEMA, table_of
from agentdiff_collector.store import Store, partition_of
from agentdiff_collector.store.parquet import Draft

SPANS_PER_RUN = 10
RUNS_PER_FILE = 10_000

# Each copy replaces these with its own. Facts point into attributes, so the last two keep their length.
_REF, _COPY, _WORD = "<the ref>", "<a copy>", "<a word>"
_WORDS = [
    f"{a}{b}"
    for a in ("or", "re", "ship", "pay", "note", "item", "cus")
    for b in ("der", "fund", "ment", "s")
]


def _text(rng, words):
    return " ".join(rng.choices(_WORDS, k=words))


def _run(rng, task, start_ns, *, changed, root_only, unique):
    def new_text(words):
        return _text(rng, words) + (f" {_WORD}" if unique else "")

    origin = Origin(resource={"service.name": "support"} | ({} if root_only else {"agentdiff.ref": _REF}))
    trace_id, root_id, clock = f"{rng.getrandbits(96):024x}", f"{rng.getrandbits(64):016x}", start_ns
    system = json.dumps([{"type": "text", "content": _text(random.Random(0), 200)}])
    messages = [{"role": "user", "parts": [{"type": "text", "content": _text(random.Random(task), 30)}]}]
    amount = 499.99 if changed and task == 0 else 49.99
    calls = [
        ("lookup_order", {"order_id": f"A-{task}"}),
        (rng.choice(["search"] * 4 + ["read_file"]), {"query": f"policy {task}"}),
        ("issue_refund", {"amount": amount, "request_id": f"{_COPY}{rng.getrandbits(64):016x}"}),
        ("notify", {"text": new_text(8)}),
        None,
    ]

    def child(name, attributes):
        nonlocal clock
        start, clock = clock + 1000, clock + int(rng.lognormvariate(19, 0.5))
        ids = {"trace_id": trace_id, "span_id": f"{rng.getrandbits(64):016x}", "parent_span_id": root_id}
        return Span(origin=origin, name=name, start_ns=start, end_ns=clock, attributes=attributes, **ids)

    for index, call in enumerate(calls):
        part = {"type": "text", "content": new_text(30)}
        if call:
            part = {"type": "tool_call", "id": f"call_{index}", "name": call[0], "arguments": call[1]}
        answer = {"role": "assistant", "parts": [part]}
        request = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.response.id": f"{_COPY}{rng.getrandbits(64):016x}",
            "gen_ai.system_instructions": system,
            "gen_ai.input.messages": json.dumps(messages),
            "gen_ai.output.messages": json.dumps([answer]),
            "gen_ai.usage.input_tokens": int(rng.lognormvariate(6.5, 0.3)),
            "gen_ai.usage.output_tokens": int(rng.lognormvariate(4, 0.3)),
        }
        yield child("chat gpt-4o-mini", request)
        if call:
            result = new_text(40)
            tool = {
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": call[0],
                "gen_ai.tool.call.id": part["id"],
                "gen_ai.tool.call.arguments": json.dumps(call[1]),
                "gen_ai.tool.call.result": result,
            }
            yield child(f"execute_tool {call[0]}", tool)
            told = {"type": "tool_call_response", "id": part["id"], "response": result}
            messages += [answer, {"role": "tool", "parts": [told]}]
    tags = {"agentdiff.ref": _REF, "agentdiff.task": f"task-{task}", "agentdiff.passed": rng.random() < 0.8}
    yield Span(
        origin=origin,
        trace_id=trace_id,
        span_id=root_id,
        name="invoke_agent support",
        start_ns=start_ns,
        end_ns=clock + 1000,
        attributes={"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support", **tags},
    )


def _template(runs, tasks, *, changed, **shape):
    rng, now = random.Random(changed), time.time_ns() - 3600 * 10**9
    spans = [
        span
        for index in range(runs)
        for span in _run(rng, index % tasks, now + index * 10**8, changed=changed, **shape)
    ]
    return table_of(spans).sort_by([("trace_id", "ascending"), ("start_ns", "ascending")])


def _write_copy(store, template, ref, number):
    copy = f"{number:08x}"
    word = copy.translate(str.maketrans("0123456789", "ghijklmnop"))
    columns = dict(zip(template.column_names, template.columns, strict=True))
    columns["trace_id"] = pc.binary_join_element_wise(columns["trace_id"], copy, "")
    columns["record_id"] = pc.add(columns["record_id"], number)
    for name in ("ref", "resource", "attributes", "facts"):
        for mark, own in ((_REF, ref), (_COPY, copy), (_WORD, word)):
            columns[name] = pc.replace_substring(columns[name], mark, own)
    table = pa.table(columns, schema=SCHEMA)
    tagged = pc.is_valid(table["ref"])
    for tag, rows in ((ref, table.filter(tagged)), (None, table.filter(pc.invert(tagged)))):
        if len(rows):
            with Draft.open(store.volume, partition_of(tag)) as draft:
                for batch in rows.to_batches(1000):
                    draft.write(pa.Table.from_batches([batch]).take(pa.array(range(len(batch)))))
                draft.publish(merged=False)


def build_store(location, *, runs, others=0, tasks=20, root_only=False, unique=False):
    """Write `runs` runs each for `base`, `head` and `others` further refs.

    Copies of a run have the same free texts, unless `unique` ends each with a word of its copy.
    """
    store, per_file = Store.open(location, create=True), min(runs, max(RUNS_PER_FILE, tasks))
    base, head = (
        _template(per_file, tasks, changed=side, root_only=root_only, unique=unique) for side in (False, True)
    )
    refs = {"base": base, "head": head} | {f"other-{index}": base for index in range(others)}
    copies = [(ref, template) for ref, template in refs.items() for _ in range(runs // per_file)]
    for number, (ref, template) in enumerate(copies):
        _write_copy(store, template, ref, number)
    if root_only:
        store.compact()
    return store


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("location")
    parser.add_argument("--spans", type=int, default=200_000, help="in base and head together")
    parser.add_argument("--others", type=int, default=0, help="further refs, each as large as base")
    options = parser.parse_args()
    build_store(options.location, runs=options.spans // SPANS_PER_RUN // 2, others=options.others)
