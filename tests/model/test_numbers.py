import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentdiff.model import numbers


@pytest.mark.parametrize(
    ("show", "value", "expected"),
    [
        (numbers.count, 3, "3"),
        (numbers.count, 2.5, "2.5"),
        (numbers.count, 10, "10"),
        (numbers.count, 99.99, "100"),
        (numbers.count, 1204, "1,204"),
        (numbers.count, 48_210, "48.2k"),
        (numbers.count, 999_999, "1M"),
        (numbers.dollars, 12.5, "$12.50"),
        (numbers.dollars, 0.00042, "$0.00042"),
        (numbers.dollars, 0, "$0.00"),
        (numbers.duration, 840, "840 ms"),
        (numbers.duration, 999.9, "1 s"),
        (numbers.duration, 270_000, "4.5 min"),
        (numbers.percent, 0.8, "80%"),
        (numbers.percent, 0.999, ">99%"),
        (numbers.percent, 0.001, "<1%"),
        (numbers.p_value, 0.0241, "p=0.024"),
        (numbers.p_value, 1e-9, "p<0.001"),
    ],
)
def test_a_number_reads_as_a_person_would_write_it(show, value, expected):
    assert show(value) == expected


@pytest.mark.parametrize("show", [numbers.count, numbers.dollars, numbers.duration, numbers.percent])
def test_what_was_not_reported_is_never_zero(show):
    assert show(None) == "unavailable"


def test_a_change_is_a_percentage_until_it_triples():
    changes = [numbers.change(100, after) for after in (130, 50, 1000, None)]
    assert changes == ["+30%", "-50%", "×10", ""]
    assert numbers.change(0, 5) == ""


@given(st.floats(min_value=1e-9, max_value=1e6))
def test_a_cost_keeps_two_digits_however_small(cost):
    assert float(numbers.dollars(cost)[1:].replace(",", "")) == pytest.approx(cost, rel=0.05)
