"""JUnit XML, as pytest, Jest, Vitest and others write it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from xml.etree import ElementTree

from agentdiff.importers.outcomes.columns import rows_of
from agentdiff.importers.outcomes.rows import Row

_PROPERTY = re.compile(r"(agentdiff\.)?(task|run_id|trace_id|scores?([._].+)?|.+_score)")


def junit_rows(text: str) -> list[Row]:
    if re.search(r"<!ENTITY", text[: max(text.find("<test"), 0)]):
        raise ValueError("it declares XML entities, which JUnit files do not")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(f"not valid XML: {error}") from None
    rows = []
    for number, case in enumerate(root.iterfind(".//{*}testcase"), 1):
        if case.find("{*}skipped") is not None or case.get("status") in ("skipped", "notrun", "disabled"):
            continue
        properties = {
            each.get("name", ""): each.get("value", each.text) for each in case.iterfind(".//{*}property")
        }
        fields = {name: value for name, value in properties.items() if _PROPERTY.fullmatch(name)}
        failures = [*case.iterfind("{*}failure"), *case.iterfind("{*}error")]
        [row] = rows_of([(f"test {number}", {"name": "", **fields, "passed": not failures})])
        names = tuple(dict.fromkeys([*row.names, *filter(None, _spellings(case))]))
        messages = ((each.get("message") or each.text or "").strip() for each in failures)
        checks = tuple(message.splitlines()[0] for message in messages if message)
        rows.append(replace(row, names=names, failed_checks=checks))
    return rows


def _spellings(case: ElementTree.Element) -> Iterator[str]:
    name, owner = case.get("name", "").strip(), case.get("classname", "").strip()
    if owner:
        yield f"{owner}.{name}"
        # pytest's id has a path where JUnit has dots, and nothing says where the path ends.
        parts = owner.split(".")
        for end in range(len(parts), 0, -1):
            yield "::".join(["/".join(parts[:end]) + ".py", *parts[end:], name])
    yield name
    function, bracket, parameters = name.partition("[")
    if bracket:
        yield parameters.removesuffix("]")
    yield re.split(r" [>›] ", name)[-1]
    yield re.sub(r"^test_|#\d+$", "", name)
    yield function.removeprefix("test_")
