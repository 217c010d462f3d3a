"""Text for a terminal. What comes from the user's files stays text there."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def visible(text: str) -> str:
    """Line breaks, and the control characters that a terminal would obey, spelled out."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def aligned(rows: Iterable[Sequence[str]], *, numbers: bool = False) -> list[str]:
    """One line a row, in columns. With `numbers`, all but the first are flush right."""
    shown = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]

    def padded(place: int, cell: str) -> str:
        gap = " " * (widths[place] - cell_len(cell))
        return gap + cell if numbers and place else cell + gap

    return ["  ".join(padded(*entry) for entry in enumerate(row)).rstrip() for row in shown]
