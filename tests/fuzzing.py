"""Seeded ways to damage a valid file. `TELLMORE_FUZZ=50 pytest -k damaged_` tries fifty times as many."""

import json
import os
import re
from contextlib import suppress
from random import Random

from tellmore import InputError

PIECES = [
    *(bytes([mark]) for mark in b"\"'`,;:.|\t\n\r\f\v\\[]{}()<>&=!*_#%?/-~ 019e\0\x80\xff"),
    *b"\r\n \xc2\xa0 \xc2\x85 \xc2\xb2 \xe2\x80\xa8 \xee\x80\x80 \xef\xbb\xbf \xff\xfe".split(b" "),
    *b"\\ud800 \\u0000 &#0; &#xd800; %00 %ff null true NaN -Infinity 1e999 [] {} ../ :// .jpg".split(),
    *b"![ ]( <img <a <!-- <svg> <table> <template> <noscript> alt= !!int !!bool".split(),
]
VALUES = [
    *(None, True, 0, -1, 0.5, 1e308, 10**400, float("nan"), float("inf")),
    *("", " ", "7", "\0", "\ud800", "a.jpg", "..", "~nobody-here/a", "x" * 300, "['a']"),
    *([], [[]], [None], [1, 2, 3, 4], ["a", 1], [{}], {}, {"raw": 1}, {"tokens": [1]}, {"box": []}, {"bytes": 1}),
]


def damaged(content, random):
    for _ in range(random.choice((1, 1, 1, 2, 4))):
        content = (random.random() < 0.5 and with_other_value(content, random)) or with_other_bytes(content, random)
    return content


def fuzz(path, read, valid, tries, damage=damaged):
    """`read(path)` must take the valid content, and give a result or an `InputError` for each damaged one.

    Returns the results of the damaged ones. `damage(content, random)` makes them.
    """
    valid, random, results = valid if isinstance(valid, bytes) else valid.encode(), Random(path.name), []
    path.write_bytes(valid)
    read(path)
    for _ in range(tries * int(os.environ.get("TELLMORE_FUZZ", "1"))):
        path.write_bytes(damage(valid, random))  # after a failure, the file is still there to look at
        with suppress(InputError):
            results.append(read(path))
    return results


def with_other_bytes(content, random):
    start, other = random.randrange(len(content) + 1), random.randrange(len(content) + 1)
    end = start + random.choice((0, 0, 1, 1, 2, 8, 40))
    piece, moved = random.choice(PIECES), content[other : other + random.choice((4, 20, 80))]
    new = random.choice([b"", piece, piece, piece * 300, random.randbytes(1), moved, content[start:end] * 40])
    return content[:start] + new + (content[end:] if random.random() < 0.9 else b"")


def with_other_value(content, random):
    """One JSON value, at any depth, replaced by one of another kind."""
    text = content.decode("latin-1")
    if not (starts := [found.end() for found in re.finditer(r'": |\[|, ', text)]):
        return None
    start = random.choice(starts)
    try:
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError):
        return None
    return (text[:start] + json.dumps(random.choice(VALUES)) + text[end:]).encode("latin-1")
