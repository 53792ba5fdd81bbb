import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff_collector import masks
from agentdiff_collector.masks import is_generated, masked


@pytest.mark.parametrize(
    ("text", "mask"),
    [
        ("2026-03-04", "<date>"),
        ("2026-03-04T10:11:12.345+01:00", "<date>"),
        ("Wednesday, March 4th, 2026 at 9:05 AM", "<date>"),
        ("4 Mar 2026", "<date>"),
        ("04/03/2026", "<date>"),
        ("3f2a9c1e-77aa-4c0d-9e11-0123456789ab", "<id>"),
        ("3f2a9c1e", "<id>"),
        ("01MAPX3FW5S9CFGE7PFMNH4WBB", "<id>"),
        ("1780000000", "<id>"),
    ],
)
def test_dates_and_generated_ids_are_masked(text, mask):
    assert masked(f"see req_x {text}.") == f"see req_x {mask}."
    assert mask == "<date>" or is_generated(f"req_{text}")


@pytest.mark.parametrize(
    "text", ["order A-100", "ORDER12345", "refund 49.99", "week 51", "17 * 23", "gpt-4o-mini", "the defaced"]
)
def test_what_tells_tasks_apart_is_not_masked(text):
    assert masked(text) == text
    assert not is_generated(text)


def test_a_phone_number_by_itself_is_a_choice():
    assert not is_generated("4155550123")


_PIECES = ["deadbeef", "aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee", "1234567890", "3f2a", "é", "x", *" \n-._"]


@given(st.lists(st.sampled_from(_PIECES)).map("".join))
def test_passing_over_plain_words_hides_no_id(text):
    assert masks.without_ids(text) == masks._ID.sub("<id>", text)
