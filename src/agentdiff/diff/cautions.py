"""Notes on what the tests could not settle, or had to allow for."""

from collections.abc import Iterator

import numpy as np

from agentdiff.diff.report import Note
from agentdiff.diff.significance.evidence import Evidence
from agentdiff.model.numbers import percent


def repeat_notes(evidence: Evidence) -> Iterator[Note]:
    """Says so when whole repeats of one ref pass at rates that independent runs would not give."""
    layout = evidence.layout
    if evidence.passed is None or layout.repeat is None:
        return
    spread = evidence.repeat_spread(evidence.passed, 0, evidence.active)
    # The test of disagreement is wrong once in 20, too often for a note, so it must be clearer.
    if spread is None or spread.inflation < 1 + 3 * np.sqrt(2 / spread.freedom) or not spread.disagree:
        return
    variable, size = evidence.variables[evidence.passed], int(layout.repeat.max()) + 1
    passed, judged = (
        np.bincount(layout.repeat[runs], minlength=size) for runs in (variable.runs, variable.observed)
    )
    is_head = np.bincount(layout.repeat, layout.is_head, size) > 0
    ranges = []
    for name, side in (("base", ~is_head), ("head", is_head)):
        # A rerun of a few tasks has a pass rate of its own kind.
        whole = side & (2 * judged > judged[side].max())
        rates = passed[whole] / judged[whole]
        ranges += [f"{name} {percent(rates.min())} to {percent(rates.max())}"] if len(rates) else []
    yield Note(
        kind="repeats",
        summary=f"Whole repeats of one ref pass at different rates ({', '.join(ranges)}), "
        "as after an outage. The tests allow for that, and so need a larger change.",
    )
