"""Pages and API answers put together at random. `TELLMORE_FUZZ=100` tries a hundred times as many."""

import copy
import json
import os
import re
from contextlib import suppress
from dataclasses import asdict
from random import Random
from types import SimpleNamespace

import pytest

from tellmore.corpus import find_pages
from tellmore.corpus.alt_text.checking import problem_of
from tellmore.corpus.alt_text.patching import NotPatchable, patch
from tellmore.corpus.building.rules import curate
from tellmore.corpus.building.wikipedia import NoSuchArticle, Wikipedia
from tellmore.corpus.page_pictures import NoPicture, Pictures
from tellmore.corpus.pages import read_pages
from tellmore.errors import InputError

ROUNDS = 300 * int(os.environ.get("TELLMORE_FUZZ", "1"))
HTML = """<img src=a.png>¦<img src="a" alt="x">¦<img ¦ alt¦ alt=¦ src=¦ srcset="a 2x, b,c 9w"¦ width=9¦ role=img¦ id=a¦\
 aria-labelledby=a¦<image>¦<input type=image>¦<video poster=a>¦<picture><source srcset=a>¦<svg role=img><title>¦</svg>¦\
<math>¦<figure>¦</figure>¦<figcaption>¦<p>¦</p>¦<h2>¦<a href=#a>¦</a>¦<b>¦<table>¦<td>¦<select>¦<template>¦<noscript>¦\
<frameset>¦<script/>¦<!--¦-->¦<?xml version="1.0" encoding="big5"?>¦<meta charset=iso-2022-jp>¦<meta charset=gb18030>¦\
<base href=//[>¦<link rel=canonical href=//a.wikipedia.org:x/>¦<div class=thumb><div class=thumbinner>¦\
<div class=thumbcaption>¦<a class=image href=/wiki/File:A>¦<sup class=reference>¦<div id=mw-content-text>¦\
<li class=gallerybox>¦<a rel=license>¦data:;base64,¦data:,<svg>¦file:¦http://[¦%00¦%ff¦&#0;¦&#xD800;¦&amp""".split("¦")
MARKDOWN = """![](a.png)¦![x](a "t")¦![r]¦![r][]¦![¦](¦\n\n[r]: a\n¦[^1]¦\n[^1]: ¦\n> ¦\n- ¦\n1. ¦\n# ¦ #\n¦\n===\n¦\
\n```\n¦\n|-|-|\n¦\n-|-\n¦\\|¦---\ntitle: a\n¦\n---\n¦\n!!! note\n    ¦\n!!! a "¦\n=== "Tab"\n¦{: alt="x" }¦\
\n    ¦{fig-alt=¦{{ a }}¦{% comment %}¦{% endcomment %}¦{/*¦*/}¦<div markdown>¦\n*a*\n""".split("¦")
MARKS = [
    *" \t\n\r\f\v\0\x1c\x85\xa0\u2028\ue000\ufeff\"'<>/=|\\`*[](){}é🦜",
    "\r\n",
    "\n\n",
    "\x1b$B",
    "a word",
    "\udcff",
]


def random_page(random, pieces):
    text = "".join(random.choice(random.choice([pieces, pieces, MARKS])) for _ in range(random.randrange(1, 25)))
    codec = random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
    return text.encode(codec, "surrogateescape" if codec == "utf-8" else "replace")


@pytest.mark.parametrize(
    ("name", "pieces"), [("a.html", HTML), ("a.md", [*MARKDOWN * 3, *MARKDOWN[:4] * 5, *HTML])], ids=["html", "md"]
)
def test_any_page_is_read_and_patched_in_its_images_or_refused(site, name, pieces):
    random, patched, refused = Random(0), 0, 0
    files = find_pages(site({name: ""}))
    for _ in range(ROUNDS):
        files[0].path.write_bytes(content := random_page(random, pieces))
        for file, source, page in read_pages(files, []):
            for image in page.images:
                problem_of(image), curate(image, from_wikipedia=page.from_wikipedia, commons_only=True)
                with suppress(NoPicture):
                    Pictures(page, file, None).open(image.addresses)
                assert re.match(r"<|!\[", source.text.split("\n")[image.line - 1][image.column - 1 :]), content
            if texts := {image: "NEW" for image in page.images if image.slot}:
                try:
                    new = patch(file, source, page, texts)
                except NotPatchable:
                    refused += 1
                else:
                    patched += 1
                    assert new.count("NEW".encode(source.codec)) == len(texts), content
    assert patched > 20 * refused


ANSWERS = {
    "parse": {"parse": {"title": "A", "revid": 7, "text": "<p>"}},
    "query": {"query": {"pages": [{"title": "File:A", "imageinfo": [{"extmetadata": {"Artist": {"value": "B"}}}]}]}},
    "error": {"error": {"code": "missingtitle", "info": "No such page."}},
}


def with_each_value_replaced(value):
    yield from (None, True, 7, "", "a", "\ud800", [], [None], [[]], {}, {"*": 1})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for other in with_each_value_replaced(value[key]):
            changed = copy.copy(value)
            changed[key] = other
            yield changed


@pytest.mark.parametrize("kind", ANSWERS)
def test_an_api_answer_of_any_shape_is_read_or_refused_and_a_refused_one_is_not_kept(kind, tmp_path):
    def ask(answer, cache):
        server = SimpleNamespace(get=lambda *_: json.dumps(answer).encode())
        wiki = Wikipedia("http://wiki.invalid/w/api.php", server, cache)
        return wiki.licenses(["A"]) if kind == "query" else wiki.article("A")

    for number, answer in enumerate(with_each_value_replaced(ANSWERS[kind])):
        try:
            found = ask(answer, cache := tmp_path / str(number))
        except (InputError, NoSuchArticle):
            assert not list(cache.glob("*")), answer
        else:
            stored = [asdict(one) for one in found.values()] if kind == "query" else asdict(found)
            assert json.dumps(stored, ensure_ascii=False).encode(), answer  # as the corpus is written
