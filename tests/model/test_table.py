import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.model.run import Run, Step
from agentdiff.model.table import Coded, RunTable

STEPS = st.builds(
    Step, kind=st.just("tool"), name=st.sampled_from("xyz"), input_tokens=st.none() | st.integers(0, 9)
)
RUNS = st.lists(
    st.builds(
        Run,
        task=st.sampled_from("abc"),
        steps=st.lists(STEPS, max_size=3),
        scores=st.dictionaries(st.sampled_from("st"), st.just(1.0)),
    ),
    max_size=5,
)


@given(RUNS, RUNS, st.data())
def test_columns_of_any_rows_of_joined_tables_are_those_of_the_runs(base, head, data):
    runs = base + head
    rows = data.draw(st.lists(st.integers(0, len(runs) - 1), max_size=8)) if runs else []
    table, chosen = (RunTable.of(base) + head).take(np.array(rows, dtype=int)), [runs[at] for at in rows]
    steps = [(at, step) for at, run in enumerate(chosen) for step in run.steps]

    assert list(table) == chosen == [table[at] for at in range(len(table))]
    assert table.column("task").values == list(dict.fromkeys(run.task for run in chosen))
    assert table.column("scores").tolist() == [run.scores for run in chosen]
    assert table.among("task", {"a"}).tolist() == [run.task == "a" for run in chosen]
    assert table.steps().run.tolist() == [at for at, _ in steps]
    assert table.steps().column("name").tolist() == [step.name for _, step in steps]
    assert np.isnan(table.steps().numbers("input_tokens")).tolist() == [
        s.input_tokens is None for _, s in steps
    ]


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("ab")), max_size=9))
def test_a_coded_column_maps_pairs_and_groups_like_a_list(pairs):
    numbers, letters = (Coded.of([pair[at] for pair in pairs]) for at in (0, 1))

    assert numbers.beside(letters).tolist() == pairs
    assert numbers.map(lambda number: number % 2).values == list(dict.fromkeys(n % 2 for n, _ in pairs))
    assert {letter: rows.tolist() for letter, rows in letters.groups()} == {
        letter: [at for at, pair in enumerate(pairs) if pair[1] == letter] for _, letter in pairs
    }
