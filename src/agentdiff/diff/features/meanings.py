"""Groups free text by what it says, when the user asks for semantic similarity."""

from collections import defaultdict

from agentdiff.diff.features.layout import Layout
from agentdiff.diff.features.readings import is_prose
from agentdiff.diff.features.variables import Labels, labelled
from agentdiff.diff.stats.arrays import Ints
from agentdiff.model.settings import Similarity
from agentdiff.model.table import Coded

_SAME_MEANING = 0.70
# The model takes milliseconds for each new text, and every pair in a task is compared.
_MOST_TEXTS = 1000
_MOST_TEXTS_IN_A_TASK = 40


class Meanings:
    def __init__(self, layout: Layout, similarity: Similarity) -> None:
        self._layout, self._similarity = layout, similarity
        self._left = _MOST_TEXTS
        self.skipped = False
        """Whether some text was left to be compared exactly."""

    def read(self, runs: Ints, column: Coded) -> tuple[Coded, Labels]:
        """Return the values with mere rewordings undone, and labels for texts that are worded in many ways.

        The two are kept apart because the model's groups are too uncertain to show that an agent is unsteady.
        """
        values = column.tolist()
        by_task: dict[int, list[int]] = defaultdict(list)
        for at, value in enumerate(values):
            if is_prose(value):
                by_task[int(self._layout.task[runs[at]])].append(at)
        read, meanings = list(values), {}
        for places in by_task.values():
            wordings = sorted({values[at] for at in places})
            if len(wordings) > min(self._left, _MOST_TEXTS_IN_A_TASK):
                self.skipped = True
            elif len(wordings) > 1:
                self._left -= len(wordings)
                representatives = self._representatives(wordings)
                for at in places:
                    if len(wordings) > 2:
                        meanings[at] = representatives[values[at]]
                    if len(set(representatives.values())) == 1:
                        read[at] = representatives[values[at]]
        grouped = sorted(meanings)
        return Coded.of(read), labelled(runs[grouped], [meanings[at] for at in grouped])

    def _representatives(self, texts: list[str]) -> dict[str, str]:
        """For each text, the first one that a chain of alike texts links it to."""
        groups: list[list[str]] = []
        for text in texts:
            alike = [g for g in groups if any(self._similarity(text, other) >= _SAME_MEANING for other in g)]
            groups = [*(g for g in groups if g not in alike), [*(t for g in alike for t in g), text]]
        return {text: group[0] for group in groups for text in group}
