"""Plain-text tables that stay aligned with Chinese labels."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """The first column to the left and the others to the right. An empty row is a blank line."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*filter(None, cells), strict=True)]
    lines = []
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False)]
        padded = [gap + cell if i else cell + gap for i, (gap, cell) in enumerate(zip(gaps, row, strict=True))]
        lines.append("  ".join(padded).rstrip())
    return "\n".join(lines)


def one_line(text: str, width: int = 110) -> str:
    """A text's start, without the line breaks and control codes that a terminal would act on."""
    line = " ".join("".join(char if char.isprintable() else " " for char in text[: 4 * width]).split())
    return line if cell_len(line) <= width else set_cell_size(line, width - 1) + "…"
