"""The runs that the SDK would upload, in the class that `Client.list_runs` returns."""

from pathlib import Path

import shop
from langsmith import get_current_run_tree, schemas, traceable, tracing_context
from langsmith.wrappers import wrap_openai
from openai import OpenAI

roots = []


@traceable(name="shop")
def ask(question):
    roots.append(get_current_run_tree())
    create = wrap_openai(OpenAI()).chat.completions.create
    return shop.answer(question, create, traceable(run_type="tool")(shop.track))


with tracing_context(enabled="local"):
    ask(shop.QUESTION)
runs = [schemas.Run(**run.model_dump(exclude={"child_runs"})) for run in (roots[0], *roots[0].child_runs)]
Path("out/langsmith.jsonl").write_text("".join(run.model_dump_json() + "\n" for run in reversed(runs)))
