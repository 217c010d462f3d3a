"""Pages and API answers, damaged or put together at random, give a result or a clear error."""

import copy
import json
import re
from contextlib import suppress
from dataclasses import asdict
from types import SimpleNamespace

import pytest
import turbohtml

from tellmore.alt_text.checking import problem_of
from tellmore.corpus import build_corpus, check_alt_text, find_pages
from tellmore.corpus.building.rules import curate
from tellmore.corpus.building.wikipedia import NoSuchArticle, Wikipedia
from tellmore.pages import read_pages
from tellmore.pages.patching import NotPatchable, patch
from tellmore.pages.pictures import NoPicture, Pictures
from tellmore.pages.reading import markup_of
from tellmore.pages.source import PageSource
from tellmore.runtime.errors import InputError
from tests.fuzzing import fuzz

PROSE = "The quay was built in 1910[2] and it has been used by boats of every size from that day to this one."
HTML = f"""<!doctype html><meta charset=utf-8><title>Bergen - Wikipedia</title><base href="/w/">
<link rel=canonical href="//en.wikipedia.org/wiki/Bergen"><nav><a href=/><img src=logo.png alt=""></a></nav>
<div id=mw-content-text><div class=thumb><a class=image href="/wiki/File:Q.png"><img alt='Boats at a quay' width=220
src="//a.example/wikipedia/commons/thumb/a/ab/Q.png/220px-Q.png" srcset="a.png 1.5x, b.png 2x"></a>
<div class=thumbcaption>Bergen<sup class=reference>[1]</sup> <a rel=license href=l>CC</a></div></div><p>{PROSE}</p>
<figure><picture><source srcset=c.webp><img data-src=c.png alt=IMG_2041></picture><figcaption>Café</figcaption></figure>
<table><tr><td><img src="data:image/png;base64,AAAA" aria-labelledby=x><b id=x>A name</b></table><p>{PROSE}</div>
<svg role=img><title>Icon</title></svg><input type=image alt><video poster=v.png></video><!-- <img> -->"""
MARKDOWN = f"""---
title: "Bergen"
---
# ![](a.png) Quay #

![A *quay* [1]](<a b.png> "Title"){{: .wide role="none" }} `![](code)` [![][r]](to) ![r] ![r][]
*A caption*

{PROSE}[^1]

> 1. ![one
>    two]({{{{ site.url }}}}/b.png) <img
>    src=c.png alt='x'>

| ![](a.png) | a \\| b ![x](b.png){{fig-alt="y"}} |
|---|:-:|
| <img src=d.png> | ~~e~~ |

!!! note "Note"
    ![](e.png)

=== "Tab"
\t![](f.png)

<figure markdown>
  ![Boats](g.png)
  <figcaption>Bergen</figcaption>
</figure>

{{% comment %}}
![](h.png)
{{% endcomment %}}

[r]: i.png
[^1]: ![](j.png)
"""
TAGS = """<img src=a.png>¦<img src="a" alt="x">¦<img ¦ alt¦ alt=¦ src=¦ srcset="a 2x, b,c 9w"¦ width=9¦ role=img¦ id=a¦\
 aria-labelledby=a¦<image>¦<input type=image>¦<video poster=a>¦<picture><source srcset=a>¦<svg role=img><title>¦</svg>¦\
<math>¦<figure>¦</figure>¦<figcaption>¦<p>¦</p>¦<h2>¦<a href=#a>¦</a>¦<b>¦<table>¦<td>¦<select>¦<template>¦<noscript>¦\
<frameset>¦<script/>¦<!--¦-->¦<?xml version="1.0" encoding="big5"?>¦<meta charset=iso-2022-jp>¦<meta charset=gb18030>¦\
<base href=//[>¦<link rel=canonical href=//a.wikipedia.org:x/>¦<div class=thumb><div class=thumbinner>¦\
<div class=thumbcaption>¦<a class=image href=/wiki/File:A>¦<sup class=reference>¦<div id=mw-content-text>¦\
<li class=gallerybox>¦<a rel=license>¦data:;base64,¦data:,<svg>¦file:¦http://[¦%00¦%ff¦&#0;¦&#xD800;¦&amp""".split("¦")
SYNTAX = """![](a.png)¦![x](a "t")¦![r]¦![r][]¦![¦](¦\n\n[r]: a\n¦[^1]¦\n[^1]: ¦\n> ¦\n- ¦\n1. ¦\n# ¦ #\n¦\n===\n¦\
\n```\n¦\n|-|-|\n¦\n-|-\n¦\\|¦---\ntitle: a\n¦\n---\n¦\n!!! note\n    ¦\n!!! a "¦\n!!!¦\n=== "Tab"\n¦{: alt="x" }¦\
\n    ¦{fig-alt=¦{{ a }}¦{% comment %}¦{% endcomment %}¦{/*¦*/}¦<div markdown>¦\n*a*\n""".split("¦")
MARKS = [
    *" \t\n\r\f\v\0\x1c\x85\xa0\u2028\ue000\ufeff\"'<>/=|\\`*[](){}é🦜",
    "\r\n",
    "\n\n",
    "\x1b$B",
    "a word",
    "\udcff",
]
ANSWERS = {
    "parse": {"parse": {"title": "A", "revid": 7, "text": "<p>"}},
    "query": {"query": {"pages": [{"title": "File:A", "imageinfo": [{"extmetadata": {"Artist": {"value": "B"}}}]}]}},
    "error": {"error": {"code": "missingtitle", "info": "No such page."}},
}


def without_alt_texts(source, file):
    document = turbohtml.parse(markup_of(source, file).html)
    for element in document.select("[alt]"):
        del element.attrs["alt"]
    return document.serialize()


def read_and_patch(path):
    """Whether the page took new alt texts. None where it has no place for one."""
    [(file, source, page)] = read_pages(find_pages(path), [])
    for image in page.images:
        problem_of(image), curate(image, from_wikipedia=page.from_wikipedia, commons_only=True)
        with suppress(NoPicture):
            Pictures(page, file, None).open(image.addresses)
        assert re.match(r"<|!\[", source.text.split("\n")[image.line - 1][image.column - 1 :])
    if not (texts := {image: 'NEW *é* "x"' for image in page.images if image.slot}):
        return None
    try:
        content = patch(file, source, page, texts)
    except NotPatchable:
        return False
    assert content.count("NEW".encode(source.codec)) == len(texts)
    assert without_alt_texts(PageSource(content, source.codec, source.start), file) == without_alt_texts(source, file)
    return True


@pytest.mark.parametrize(("name", "valid"), [("a.html", HTML), ("a.md", MARKDOWN)], ids=["html", "md"])
def test_a_damaged_page_is_checked_built_and_patched_or_refused(name, valid, tmp_path):
    def read(path):
        json.dumps(check_alt_text(path).to_json())
        build_corpus(path, tmp_path / "corpus", images=False, overwrite=True)
        return read_and_patch(path)

    assert any(fuzz(tmp_path / name, read, valid, 20))


@pytest.mark.parametrize(
    ("name", "pieces"), [("a.html", TAGS), ("a.md", [*SYNTAX * 3, *SYNTAX[:4] * 5, *TAGS])], ids=["html", "md"]
)
def test_any_jumble_of_markup_is_read_and_nearly_always_patched(name, pieces, tmp_path):
    def jumble(_, random):
        text = "".join(random.choice(random.choice([pieces, pieces, MARKS])) for _ in range(random.randrange(1, 25)))
        codec = random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
        return text.encode(codec, "surrogateescape" if codec == "utf-8" else "replace")

    patched = fuzz(tmp_path / name, read_and_patch, "", 300, jumble)
    assert patched.count(True) > 20 * patched.count(False)


def with_each_value_replaced(value):
    yield from (None, True, 7, "", "a", "\ud800", [], [None], [[]], {}, {"*": 1})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for other in with_each_value_replaced(value[key]):
            changed = copy.copy(value)
            changed[key] = other
            yield changed


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_damaged_api_answer_is_read_or_refused_and_a_refused_one_is_not_kept(kind, tmp_path):
    def read(path):
        cache = tmp_path / f"kept-{hash(path.read_bytes())}"
        wiki = Wikipedia("http://wiki.invalid/w/api.php", SimpleNamespace(get=lambda *_: path.read_bytes()), cache)
        try:
            found = wiki.licenses(["A"]).values() if kind == "query" else [wiki.article("A")]
        except (InputError, NoSuchArticle):
            assert not list(cache.glob("*"))
        else:
            json.dumps([*map(asdict, found)], ensure_ascii=False, allow_nan=False).encode()  # as a corpus is written

    path, valid = tmp_path / "answer.json", json.dumps(ANSWERS[kind])
    fuzz(path, read, valid, 20)
    for answer in with_each_value_replaced(ANSWERS[kind]):
        path.write_text(json.dumps(answer))
        read(path)
