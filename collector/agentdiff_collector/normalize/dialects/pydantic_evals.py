"""pydantic-evals, which puts all the cases of an experiment in one trace.

https://ai.pydantic.dev/evals/
"""

from agentdiff_collector.normalize.facts import Evaluation
from agentdiff_collector.normalize.outcomes import outcome_of
from agentdiff_collector.normalize.reading import Dialect, Reading
from agentdiff_collector.normalize.values import first, label, mapping, number
from agentdiff_collector.records import STATUS_ERROR, Span

# A repeated case is named "refund [2/3]".
_CASE_NAMES = ("logfire.experiment.source_case_name", "test.case.name", "case_name")


def _read_span(span: Span, reading: Reading) -> None:
    attributes, facts = span.attributes, reading.facts
    if "evaluator_name" in attributes:
        facts.is_evaluator = True
        if _raised(span):
            name = label(attributes["evaluator_name"]) or "evaluator"
            outcome_of(facts).evaluations += (Evaluation(name, broken=True),)
    elif "case_name" in attributes and "task_name" in attributes:
        # A case whose task failed before it reached a model is a run all the same, and a failed one.
        facts.kind, facts.case = "workflow", "harness"
        facts.task = label(first(attributes, _CASE_NAMES))
        reading.inputs, reading.outputs = attributes.get("inputs"), attributes.get("output")
        _read_outcome(span, reading)


def _read_outcome(span: Span, reading: Reading) -> None:
    outcome = outcome_of(reading.facts)
    for key in ("assertions", "scores"):
        for name, result in mapping(span.attributes.get(key)).items():
            value, version = mapping(result).get("value"), label(mapping(result).get("evaluator_version"))
            passed = bool(value) if key == "assertions" else None
            outcome.evaluations += (Evaluation(name, number(value), passed, version),)
    if _raised(span) and not outcome.evaluations:
        outcome.case_passed, reading.error = False, True


def _raised(span: Span) -> bool:
    return span.status_code == STATUS_ERROR or any(event.name == "exception" for event in span.events)


DIALECT = Dialect("pydantic-evals", ("case_name", "evaluator_name"), _read_span)
