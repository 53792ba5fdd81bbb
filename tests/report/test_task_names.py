from hypothesis import given
from hypothesis import strategies as st

from agentdiff.report.task_names import TaskNames


def shortened(names, width):
    return [TaskNames(names).short(name, width) for name in names]


def test_a_test_keeps_its_name_and_parameters_and_loses_its_file():
    names = [f"evals/test_support.py::test_refund[B-{number}]" for number in (3, 4)]
    assert shortened(names, 25) == ["test_refund[B-3]", "test_refund[B-4]"]


def test_the_file_stays_where_it_is_what_differs():
    names = [f"evals/test_{file}.py::test_the_happy_path" for file in ("refunds", "returns")]
    assert shortened(names, 25) == ["evals/test_refunds.py…", "evals/test_returns.py…"]


def test_prompts_that_differ_only_at_the_end_keep_their_ends():
    names = [f"Please look up my order and then refund it to my {way}" for way in ("card", "account")]
    assert shortened(names, 25) == ["Please look up my… card", "Please look up… account"]


def test_a_list_names_as_many_tasks_as_fit():
    names = ["refund", "exchange", "cancel", "upgrade"]
    assert TaskNames(names).some(names, room=28) == "refund, exchange and 2 more"


@given(st.sets(st.lists(st.sampled_from(["alpha", "beta", "gamma"]), min_size=1, max_size=9).map("|".join)))
def test_different_tasks_never_get_the_same_name(names):
    assert len(set(shortened(sorted(names), 20))) == len(names)
