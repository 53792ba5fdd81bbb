"""promptfoo, which makes a trace of each test.

https://www.promptfoo.dev/docs/tracing/
"""

from agentdiff_collector.normalize.outcomes import outcome_of
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import truth
from agentdiff_collector.records import Span


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    role = attributes.get("promptfoo.span.role")
    if role == "grader":
        facts.is_evaluator = True
    elif role == "test_case":
        facts.case = "harness"
        outcome_of(facts).case_passed = truth(attributes.get("promptfoo.test.success"))
    reading.take(attributes, {"promptfoo.request.body": "inputs", "promptfoo.response.body": "outputs"})


DIALECT = Dialect("promptfoo", ("promptfoo.",), _read_span)
