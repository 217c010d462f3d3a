"""Keeping users' text from becoming a formula in a spreadsheet."""

import re

# A spreadsheet that expects another separator also starts a cell after a semicolon, a tab or a line break.
# Apostrophes that already stand before a formula get one more, so that the escape can be undone exactly.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"(?='*+[ \"\u00a0\ufeff]*+[=+\-@＝＋－＠])"
_TO_ESCAPE = re.compile(rf"{_CELL_START}{_FORMULA}|^(?='*+[\t\r\n])")
_ESCAPE = re.compile(rf"{_CELL_START}'{_FORMULA}|^'(?='*+[\t\r\n])")


def escape_formula(cell: object) -> object:
    """Put an apostrophe wherever a spreadsheet could start a formula in a text."""
    return _TO_ESCAPE.sub("'", cell) if isinstance(cell, str) else cell


def unescape_formula(cell: object) -> object:
    """Remove exactly the apostrophes that `escape_formula` adds."""
    return _ESCAPE.sub("", cell) if isinstance(cell, str) else cell
