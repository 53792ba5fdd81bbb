import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff_collector.normalize import clip, masked
from agentdiff_collector.normalize.text import LIMIT, clip_prompt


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
def test_dates_and_made_up_ids_are_masked(text, mask):
    assert masked(f"see req_x {text}.") == f"see req_x {mask}."


@pytest.mark.parametrize(
    "text", ["order A-100", "refund 49.99", "week 51", "17 * 23", "gpt-4o-mini", "the defaced"]
)
def test_what_tells_tasks_apart_is_not_masked(text):
    assert masked(text) == text


@given(st.text(min_size=1))
def test_a_clipped_text_is_short_stays_so_and_still_tells_its_ending(ending):
    long = "x" * LIMIT
    assert len(clip(long + ending)) <= LIMIT
    assert clip(clip(long + ending)) == clip(long + ending) != clip(long + ending + "!")


def test_a_date_at_the_end_of_a_long_prompt_does_not_change_it():
    long = "Be brief. " * LIMIT
    assert (
        clip_prompt(long + "2026-03-04") == clip_prompt(long + "2026-03-05") != clip_prompt(long + "Be kind.")
    )
