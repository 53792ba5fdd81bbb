import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.diff.align.similarity import overlaps, similarity


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("I should look up the weather in Tokyo.", "Let me check the weather in Tokyo."),
        ("Refunded $1,200.50 to the customer", "refunded 1200.5 to the customer."),
        ("The order was shipped, and the invoice was sent.", "The invoice was sent and the order shipped."),
        ("Created ticket 3f9a1c07b2e44d19 at 10:04:11", "Created ticket 77ac01be93d2f5a0 at 18:30:02"),
        ("東京の天気を調べてから返事をします", "東京の天気を調べてから返事をしますね"),
    ],
)
def test_a_rewording_matches(a, b):
    assert similarity(a, b) >= 0.85


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("49.99", "499.99"),
        ("The total is 49.99, so I refund 49.99 today", "The total is 49.99, so I refund 499.99 today"),
        ("Set the balance to 20 as agreed", "Set the balance to -20 as agreed"),
        ("Give a dose of .5 mg in the morning", "Give a dose of 5 mg in the morning"),
        ("Please cancel order A-100 for me", "Please cancel order B-100 for me"),
        ("Send the report to ana@example.com now", "Send the report to eva@example.com now"),
        ("rm -rf /srv/cache and report back", "rm -rf /srv/data and report back"),
        ("返金額は49.99ドルです", "返金額は499.99ドルです"),
    ],
)
def test_a_changed_number_path_or_address_is_no_rewording(a, b):
    assert similarity(a, b) == 0


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("The refund was approved by the manager today", "The refund was not approved by the manager today"),
        ("Move the meeting from room 10 to room 20", "Move the meeting from room 20 to room 10"),
        ("Book the early morning train to Tokyo for me", "Book the early morning train to Kyoto for me"),
    ],
)
def test_a_negation_a_swap_or_another_name_does_not_match(a, b):
    assert similarity(a, b) < 0.85


def test_unrelated_sentences_fork():
    assert similarity("I will look up the order first.", "This needs a human supervisor, sorry.") < 0.7


@given(st.text(), st.text())
def test_similarity_is_symmetric_and_one_only_for_equal_texts(a, b):
    assert 0 <= similarity(a, b) == similarity(b, a) <= 1
    assert (similarity(a, b) == 1) == (a == b)


def test_overlaps_stay_close_to_exact_past_the_number_of_columns():
    sets = [{f"w{row * 10 + n}" for n in range(20)} for row in range(400)]
    exact = np.array([[len(a & b) / 20 for b in sets] for a in sets])
    assert np.abs(overlaps(sets, sets) - exact).mean() < 0.01
    assert np.allclose(overlaps(sets[:50], sets[:50]), exact[:50, :50])
