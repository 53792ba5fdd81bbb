"""Passes, failures and scores, as our own attributes and the conventions' evaluation events give them."""

from agentdiff_collector.normalize.facts import Evaluation, Facts, Outcome, Usage
from agentdiff_collector.normalize.values import count, label, listed, number, parsed, truth
from agentdiff_collector.records import Attributes

EVALUATION_EVENT = "gen_ai.evaluation.result"
RESULT_EVENT = "agentdiff.result"
_TOTALS = {
    "input_tokens": "input",
    "output_tokens": "output",
    "cache_read.input_tokens": "cache_read",
    "cost": "cost_usd",
}


def outcome_of(facts: Facts) -> Outcome:
    if facts.outcome is None:
        facts.outcome = Outcome()
    return facts.outcome


def read_own_outcome(facts: Facts, attributes: Attributes) -> None:
    for key, value in attributes.items():
        if not key.startswith("agentdiff."):
            continue
        family, _, name = key.removeprefix("agentdiff.").partition(".")
        if family == "passed":
            outcome_of(facts).passed = truth(value)
        elif family == "error":
            outcome_of(facts).error = label(value)
        elif family == "total" and name in _TOTALS:
            outcome = outcome_of(facts)
            outcome.totals = outcome.totals or Usage()
            setattr(outcome.totals, _TOTALS[name], number(value) if name == "cost" else count(value))
        elif family == "ending":
            outcome_of(facts).ending = label(value)
        elif family == "failed_checks":
            outcome_of(facts).failed_checks = _names(value)
        elif family == "broken_scorers":
            outcome_of(facts).evaluations += tuple(Evaluation(each, broken=True) for each in _names(value))
        elif family == "score" and name:
            version = label(attributes.get(f"agentdiff.scorer_version.{name}"))
            outcome_of(facts).evaluations += (Evaluation(name, number(value), version=version),)
        elif family == "scorer_version" and name and f"agentdiff.score.{name}" not in attributes:
            outcome_of(facts).evaluations += (Evaluation(name, version=label(value)),)
        elif family == "measure" and name and (measure := number(value)) is not None:
            outcome = outcome_of(facts)
            outcome.measures = (outcome.measures or {}) | {name: measure}


def _names(value: object) -> tuple[str, ...]:
    return tuple(name for each in listed(parsed(value)) or [value] if (name := label(each)) and name != "[]")


def read_evaluation(facts: Facts, attributes: Attributes) -> None:
    # A score has no fixed scale or direction, so only a label can say pass or fail.
    verdict = attributes.get("gen_ai.evaluation.score.label")
    passed = None if str(verdict).lower() in ("yes", "no", "true", "false", "1", "0") else truth(verdict)
    score = number(attributes.get("gen_ai.evaluation.score.value"))
    name = label(attributes.get("gen_ai.evaluation.name")) or "evaluation"
    version = label(attributes.get("gen_ai.evaluation.evaluator.version"))
    outcome = outcome_of(facts)
    if attributes.get("error.type"):
        outcome.evaluations += (Evaluation(name, version=version, broken=True),)
    else:
        outcome.evaluations += (
            Evaluation(name, number(passed) if score is None else score, passed, version),
        )
    outcome.response_id = label(attributes.get("gen_ai.response.id"))
