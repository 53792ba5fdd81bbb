import pytest
from hypothesis import given, strategies

from agentdiff.model.tasks import format_tasks, is_selected, parse_tasks


@given(strategies.lists(strategies.text(strategies.characters(exclude_characters="\0"), min_size=1)))
def test_any_names_survive_the_variable(names):
    assert parse_tasks(format_tasks(names)) == tuple(names)


def test_plain_names_are_just_comma_separated():
    assert format_tasks(["refund", "evals/test_a.py::test b[1]"]) == "refund,evals/test_a.py::test b[1]"


@pytest.mark.parametrize(
    ("pattern", "selected"),
    [
        ("evals/test_shop.py::test_refund[large]", True),
        ("test_refund", True),
        ("evals/", True),
        ("test_shop.py", True),
        ("test_ref*", True),
        ("large", True),
        ("lar*", True),
        ("lar", False),
        ("test_ref", False),
        ("test_refund[l]", False),
    ],
)
def test_a_pattern_selects_whole_parts_of_a_name(pattern, selected):
    assert is_selected("evals/test_shop.py::test_refund[large]", [pattern]) == selected
