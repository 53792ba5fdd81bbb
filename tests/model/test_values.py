import hashlib
import re

from hypothesis import given
from hypothesis import strategies as st

from agentdiff import compare
from agentdiff.model.values import argument_leaves, argument_values, fingerprint, public_location
from tests.support.traces import call, run

ARGUMENTS = {"to": {"city": "Oslo"}, "items": [{"n": 1}, {"n": 2}], "tags": ["a"], "by": {"a@x.org": True}}


def test_every_path_has_a_type_and_only_a_leaf_has_a_value():
    assert sorted(argument_values(ARGUMENTS)) == [
        ("", "object", None),
        ("by", "object", None),
        ("by.*", "boolean", "true"),
        ("items", "list", None),
        ("items[]", "object", None),
        ("items[]", "object", None),
        ("items[].n", "number", 1),
        ("items[].n", "number", 2),
        ("tags", "list", '["a"]'),
        ("to", "object", None),
        ("to.city", "text", "Oslo"),
    ]


def test_a_location_names_one_value_and_its_public_form_hides_keys_that_are_data():
    arguments = ARGUMENTS | {"users": {"jsmith": {"role": "admin"}}}
    leaves = argument_leaves(call("tool", **arguments), run())
    assert {location: public_location(location, arguments) for location in leaves} == {
        "to.city": "to.city",
        "items[0].n": "items[0].n",
        "items[1].n": "items[1].n",
        "tags[0]": "tags[0]",
        'by["a@x.org"]': "by[*]",
        "users.jsmith.role": "users[*].role",
    }


def test_a_pair_names_no_user_where_values_are_hidden():
    a, b = (run(call("update", users={name: {"role": "admin"}})) for name in ("jsmith", "maria"))
    fork = compare(a, b).fork_point
    assert "users.jsmith.role" in fork.description
    assert fork.description_without_values.endswith("users[*].role removed")


@given(
    st.recursive(
        st.integers() | st.text(),
        lambda inner: (
            st.dictionaries(st.sampled_from("ab"), inner) | st.lists(st.fixed_dictionaries({"c": inner}))
        ),
        max_leaves=4,
    )
)
def test_cohorts_and_pairs_read_the_same_values(value):
    leaves = argument_leaves(call("tool", given=value), run())
    by_location = {(re.sub(r"\[\d+\]", "[]", at), leaf.value) for at, leaf in leaves.items()}
    found = argument_values({"given": value})
    assert {(row.path, row.value) for row in found if row.type in ("text", "number")} <= by_location


def test_fingerprints_are_those_of_the_first_release():
    assert (
        fingerprint({"b": [2.0, 2.5], "a": "é"})
        == hashlib.sha256('{"a":"é","b":[2,2.5]}'.encode()).hexdigest()[:16]
    )
