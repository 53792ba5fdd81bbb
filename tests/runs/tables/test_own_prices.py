import random

import pytest

from agentdiff.model.settings import Rates
from agentdiff.model.summaries import cost_of
from agentdiff.runs.scan import Reader, runs_from_records
from agentdiff.runs.sql.views import connect_to
from agentdiff.runs.tables import derive
from tests.support.runs import fill, run_spans

PRICES = {
    "in-house*": Rates(input=1.1, output=5.3, cache_read=0.07, reasoning=9, request=0.001),
    "gpt-4o-mini": Rates(input=0.3, output=0.7),
}


def some_run(rng, at):
    """Up to three requests, of which each may have failed, lack its counts, or report its cost."""
    spans = []
    for _ in range(rng.randint(1, 3)):
        chat = {
            "gen_ai.request.model": rng.choice(["in-house-1", "in-house-2", "gpt-4o-mini", "gpt-4o", "odd"]),
            "gen_ai.usage.input_tokens": rng.choice([None, 0, 500, 700, 900]),
            "gen_ai.usage.output_tokens": rng.choice([None, 0, 30, 50, 70]),
            "gen_ai.usage.cache_read.input_tokens": rng.choice([None, 100]),
            "gen_ai.usage.reasoning.output_tokens": rng.choice([None, 10]),
            "gen_ai.usage.cost": rng.choice([None, None, None, 0.25]),
            "error.type": rng.choice([None, None, "timeout"]),
        }
        root = {"agentdiff.total.cost": rng.choice([None] * 9 + [3.0])}
        spans += run_spans(at=at + len(spans), chat=chat, root=root, resource={"agentdiff.run_id": str(at)})
    return spans


@pytest.fixture
def spans(tmp_path, monkeypatch):
    monkeypatch.setattr(derive, "_MOST_RUNS_PER_GROUP", 40)
    rng = random.Random(0)
    spans = [span for at in range(0, 3000, 10) for span in some_run(rng, at)]
    Reader(fill(tmp_path, spans).location).derive()
    return spans


def refusing_engine(store, jobs):
    pytest.fail("the tables were derived again")


def test_new_prices_derive_nothing_and_give_the_costs_of_runs_in_memory(tmp_path, spans):
    expected = runs_from_records(spans, prices=PRICES)

    table = Reader(tmp_path, prices=PRICES, engine=refusing_engine).table("main")

    assert list(table) == expected != runs_from_records(spans) == Reader(tmp_path).runs("main")
    assert table.column(cost_of).tolist() == list(map(cost_of, expected))
    assert table.known("cost_usd").tolist() == [run.cost_usd is not None for run in expected]


def test_the_sql_views_have_the_same_costs(tmp_path, spans):
    expected, reader = runs_from_records(spans, prices=PRICES), Reader(tmp_path, prices=PRICES)

    database = connect_to(reader, reader.store.files())

    runs, requests = (
        [cost for (cost,) in database.sql(f"SELECT cost_usd FROM {view} ORDER BY start_time").fetchall()]
        for view in ("runs", "llm_calls")
    )
    assert runs == [run.cost_usd for run in expected]
    assert requests == [step.cost_usd for run in expected for step in run.steps if step.kind == "llm"]
