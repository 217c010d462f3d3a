"""Valid pages, answers, tables, designs and forms, damaged at random, give a result or a clear error."""

import json
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest
import turbohtml
from fastapi.testclient import TestClient
from PIL import Image

from tellmore import ratings
from tellmore.corpus import build_corpus, check_alt_text, find_pages
from tellmore.corpus.alt_text.patching import NotPatchable, patch
from tellmore.corpus.building.wikipedia import NoSuchArticle, Wikipedia
from tellmore.corpus.pages import read_pages
from tellmore.corpus.pages.markdown import render_markdown
from tellmore.corpus.pages.source import Source
from tellmore.ratings.database import Database
from tellmore.ratings.site import create_site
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
LICENSE = {"extmetadata": {"LicenseShortName": {"value": "CC0"}, "Artist": {"value": "<a>Åse</a>"}}}
ANSWER = {
    "parse": {"title": "Bergen", "revid": 7, "text": "<p>A town."},
    "query": {"pages": [{"title": "File:Q.png", "imageinfo": [LICENSE]}]},
}
WIDE = "rater,image,system,text,flow,unrelated,languages\n" + "".join(
    f"{rater},{image},g,A cat,{image} - Fair,no,English\n" for rater in "ab" for image in (1, 2)
)
LONG = 'rater\titem\tcriterion\trating\tattention_check\na\t1\tflow\t4\tpass\nb\t1\tflow\t"[1, 2]"\tfail\n'
BATCH = (
    "HITId,WorkerId,AssignmentStatus,Input.text_1,Input.text_2,Answer.flow_1,Answer.flow_2.on,Answer.taskAnswers\n"
    'h,a,Approved,A cat,A dog,4,false,"[{""truth_1"": {""1"": true, ""2"": false}}]"\nh,b,Rejected,A cat,A dog,{},,\n'
)
ROWS = "".join(
    json.dumps({"id": n, "system": "g", "text": "a" + " cat" * n, "references": ["a cat"], "ratings": {"flow": [n, 2]}})
    + "\n"
    for n in (1, 2, 3)
)
DESIGN = """extends: concadia
questions:
  - &first {name: flow, text: "Does it flow?", min: 1, max: 7}
  - {<<: *first, name: truth, type: slider}
systems: [g, b2]
hypotheses:
  - {name: H, criterion: flow, higher: b2, lower: g}
hold_minutes: 0.5
"""
FORM = "participant=me&consent=yes&step=1&q-imagine=0.5&q-learn=1&q-languages=English&q-understood=Yes"


def without_alt_texts(source, file):
    document = turbohtml.parse(render_markdown(source).html if file.is_markdown else source.text)
    for element in document.select("[alt]"):
        del element.attrs["alt"]
    return document.serialize()


def page(path):
    json.dumps(check_alt_text(path).to_json())
    build_corpus(path, path.parent / "corpus", images=False, overwrite=True)
    [(file, source, found)] = read_pages(find_pages(path), [])
    with suppress(NotPatchable):
        content = patch(file, source, found, {image: 'New *é* "x"' for image in found.images if image.slot})
        assert without_alt_texts(Source(content, source.codec, source.start), file) == without_alt_texts(source, file)


def answer(path):
    server = SimpleNamespace(get=lambda *_: path.read_bytes())
    wiki = Wikipedia("https://a.example/api.php", server, path.parent / f"kept-{hash(path.read_bytes())}")
    with suppress(NoSuchArticle):
        json.dumps(vars(wiki.article("Bergen")), ensure_ascii=False, allow_nan=False).encode()
    wiki.licenses(["Q.png"])


def table(path):
    analysis = ratings.analyze(path, regression=False)
    json.dumps(analysis.to_json(), ensure_ascii=False, allow_nan=False).encode()
    ratings.render(analysis)


def rated_rows(path):
    table(path)
    ratings.render(ratings.correlate(path, ["rouge_l"]))


def design(path):
    ratings.Design.model_validate_json(ratings.load_design(path).model_dump_json())


def form(path):
    """The same bytes are sent as the link, the consent, a trial's answers and the closing ones."""
    if not (database := path.with_name("ratings.sqlite")).exists():
        Image.new("RGB", (8, 8)).save(path.with_name("a.png"))
        path.with_name("a.jsonl").write_text('{"id": 1, "text": "A cat.", "image": "a.png"}')
        changes = {"trials": 1, "attention_checks": [], "human": "none"}
        ratings.prepare(path.with_name("a.jsonl"), "concadia", database=database, **changes)
    content = path.read_bytes()
    with closing(Database(database)) as stored, TestClient(create_site(stored)) as client:
        replies = [client.post("/", params=content[:2000].decode("latin-1"), content=content)]
        trial = client.post("/", data={"participant": hash(content), "consent": "yes"}).url
        replies += [client.post(trial, content=body) for body in (content, FORM, content + b"&step=closing")]
    assert {reply.status_code for reply in replies} <= {200, 403, 413, 422}
    ratings.export_ratings(database).encode()


CASES = {
    "page.html": (page, HTML),
    "page.md": (page, MARKDOWN),
    "answer.json": (answer, json.dumps(ANSWER)),
    "wide.csv": (table, WIDE),
    "long.tsv": (table, LONG),
    "batch.csv": (table, BATCH),
    "rows.jsonl": (rated_rows, ROWS),
    "design.yaml": (design, DESIGN),
    "form": (form, FORM),
}


@pytest.mark.parametrize("name", CASES)
def test_damaged_input_gives_a_result_or_a_clear_error(name, tmp_path):
    fuzz(tmp_path / name, *CASES[name], tries=8 if name == "form" else 20)
