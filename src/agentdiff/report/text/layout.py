"""Lines of a fixed width. Every string passes through here, and comes out harmless to a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from agentdiff.model.text import one_line
from agentdiff.report.rows import Row

_LONGEST = 2000
_GAP = "  "


def cell(text: str, width: int, style: str = "") -> Text:
    """`text` cut or padded to `width` columns."""
    fitted = Text(one_line(text, _LONGEST))
    fitted.truncate(width, overflow="ellipsis", pad=True)
    fitted.stylize(style)
    return fitted


def width_of(texts: Sequence[str], most: int) -> int:
    return min(max((cell_len(one_line(text, _LONGEST)) for text in texts), default=0), most)


@dataclass(frozen=True)
class Layout:
    width: int
    most_lines: int | None
    """Of one paragraph."""

    def paragraph(self, text: str, style: str = "", lead: Text | str = "", tail: str = "") -> list[Text]:
        """`text` wrapped beside `lead`, with `tail` dimmed at the right of its first line."""
        indent = len(lead) if isinstance(lead, str) else lead.cell_len
        room = max(self.width - indent - (len(tail) + len(_GAP) if tail else 0), 10)
        wrapped = list(Text(one_line(text, _LONGEST)).wrap(_MEASURE, room))
        if self.most_lines and len(wrapped) > self.most_lines:
            wrapped = wrapped[: self.most_lines]
            wrapped[-1] = Text(f"{wrapped[-1].plain.rstrip()}…")
        lines = [
            Text.assemble(" " * indent if number else lead, cell(line.plain, room, style))
            for number, line in enumerate(wrapped)
        ]
        lines[0].append(_GAP + tail, "dim")
        return lines

    def columns(self, left: Text, right: Text, lead: str, split: int) -> list[Text]:
        """Two texts on one line, the second from column `split`. If they do not fit, one under the other."""
        texts = [Text(one_line(text.plain, _LONGEST), text.style) for text in (left, right) if text.plain]
        if len(texts) == 2:
            end, latest = len(lead) + texts[0].cell_len + len(_GAP), self.width - texts[1].cell_len
            if end <= latest:
                return [Text.assemble(lead, texts[0], _GAP, " " * (min(split, latest) - end), texts[1])]
        return [
            line
            for text, start in zip(texts, (lead, " " * len(lead)), strict=False)
            for line in self.paragraph(text.plain, str(text.style), lead=start)
        ]

    def tables(self, tables: Sequence[tuple[str, Sequence[Row]]]) -> list[list[Text]]:
        """A heading and a line for each row of each titled table, all in the same columns."""
        every = [row for title, body in tables for row in (Row(title, "base", "head", "change"), *body)]
        sides = width_of([text for row in every for text in (row.base, row.head)], (self.width - 30) // 2)
        change = width_of([row.change for row in every], 28)
        label = width_of([row.label for row in every], self.width - 2 * sides - change - 3 * len(_GAP))

        def line(row: Row, style: str) -> Text:
            cells = [
                cell(row.label, label, style),
                cell(row.base, sides, style),
                cell(row.head, sides, style),
            ]
            return Text(_GAP).join(
                [*cells, cell(row.change, change, "bold yellow" if row.changed else "dim")]
            )

        def heading(title: str, body: Sequence[Row]) -> Text:
            change = "change" if any(row.change for row in body) else ""
            plain = line(Row(title, "base", "head", change), "").plain
            return Text(plain, "dim")

        return [[heading(title, body), *(line(row, "") for row in body)] for title, body in tables]


_MEASURE = Console(width=_LONGEST, markup=False)
