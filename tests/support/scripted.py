"""Runs written out by hand, for tests of single findings."""

from agentdiff.diff import Settings, compare_cohorts
from agentdiff.model.run import Cohort, Run, Step


def call(name, /, **arguments):
    return Step(kind="tool", name=name, arguments=arguments)


def run(*steps, task="refund", **fields):
    return Run(task=task, steps=steps, **fields)


def repeats(make, count=5):
    """`make` is a run, or a function from the repeat's number to one."""
    return [make(number) if callable(make) else make for number in range(count)]


def compared(base, head, count=5, *, notes=(), similarity=None, **settings):
    """Each side is a list of runs, or something to repeat `count` times."""
    sides = [side if isinstance(side, list) else repeats(side, count) for side in (base, head)]
    cohorts = Cohort(ref="base", runs=sides[0]), Cohort(ref="head", runs=sides[1])
    return compare_cohorts(*cohorts, Settings(**settings), notes=notes, similarity=similarity)


def only(report):
    """The report's one finding, which is confirmed."""
    assert [finding.evidence for finding in report.findings] == ["confirmed"], report.findings
    return report.findings[0]
