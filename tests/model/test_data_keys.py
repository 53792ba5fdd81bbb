import pytest

from agentdiff.model.data_keys import keys_are_data

ADMIN = {"role": "admin"}


@pytest.mark.parametrize(
    ("name", "objects", "data"),
    [
        ("users", [{"jsmith": ADMIN}], True),
        ("team.scores", [{"jsmith": 3, "maria": 2.5}], True),
        ("roleByUser", [{"jsmith": "admin"}], True),
        ("access", [{"jsmith": ADMIN}, {"maria": ADMIN}], True),
        ("options", [{"verbose": True}, {"quiet": True}], False),
        ("address", [{"city": "Oslo"}, {"town": "Oslo"}], False),
        ("trip", [{"start": {"city": "Oslo"}, "end": {"city": "Rome"}}], False),
        ("items[]", [{"sku": "a", "color": "red"}], False),
        ("results", [{"count": 1, "query": "a"}], False),
    ],
)
def test_a_map_is_told_from_a_record(name, objects, data):
    assert keys_are_data(name, objects) == data
