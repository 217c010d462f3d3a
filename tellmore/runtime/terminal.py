"""Formats text for a terminal, so that nothing from a user's file acts as a control sequence."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def visible(text: str) -> str:
    """The text with its line breaks and control characters written as escapes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def aligned(rows: Iterable[Sequence[str]], *, numbers: bool = False) -> list[str]:
    """The rows as lines with aligned columns. With `numbers`, all columns but the first are right-aligned."""
    shown = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]

    def padded(index: int, cell: str) -> str:
        gap = " " * (widths[index] - cell_len(cell))
        return gap + cell if numbers and index else cell + gap

    return ["  ".join(padded(*entry) for entry in enumerate(row)).rstrip() for row in shown]
