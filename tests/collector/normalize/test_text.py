from hypothesis import given
from hypothesis import strategies as st

from agentdiff_collector.normalize import clip
from agentdiff_collector.normalize.text import LIMIT, clip_prompt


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
