import codecs
import json
import os
from html.parser import HTMLParser
from random import Random
from types import SimpleNamespace

import pytest
from markdown_it import MarkdownIt

from tellmore.alt_text import apply_drafts, check_alt_text, draft_alt_text, undo_drafts
from tellmore.runtime.errors import InputError
from tests.alt_text.test_drafting import MARKED, model  # noqa: F401

HTML = """<!doctype html>
<h1>The harbour</h1>
<img src="a.png" class="wide">
<p>Boats leave at <a href="times.html">noon</a>.</p>
<img src='a.png' alt='IMG_2041'>
<p>It's a short trip.</p>
<img src=a.png alt="">
"""
MARKDOWN = """# The harbour

![](a.png "Bergen") and [times](times.md)

> ![photo][quay]

| ![image](a.png) | b |
|---|---|

![Caption](a.png){.wide fig-alt="IMG_2041"} ![picture] <img src=a.png>

[quay]: a.png
[picture]: a.png
"""


@pytest.fixture
def drafted(model, site, png, tmp_path):  # noqa: F811
    """Drafts for some pages. `edit` replaces text in a copy, and then corrects each draft that is left to "A ferry"."""

    def draft(files, **options):
        folder, out = site({**files, "a.png": png()}), tmp_path / "out"
        draft_alt_text(folder, out, **options)
        name = next(iter(files))
        first = (out / name).read_bytes()

        def edit(old=MARKED, new="A ferry", codec="utf-8"):
            assert old.encode(codec) in first
            edited = first.replace(old.encode(codec), new.encode(codec), 1)
            (out / name).write_bytes(edited if MARKED in new else corrected(edited, codec))

        return SimpleNamespace(site=folder, out=out, page=folder / name, copy=out / name, edit=edit)

    return draft


def corrected(content, codec="utf-8"):
    return content.replace(MARKED.encode(codec), "A ferry".encode(codec))


@pytest.mark.parametrize(
    ("name", "page", "typed", "expected"),
    [
        ("a.html", "<img src=a.png alt='image'>", "The water's edge", "<img src=a.png alt='The water&#39;s edge'>"),
        ("a.html", "<img alt='image' src=a.png>", "Boys' toys", "<img alt='Boys&#39; toys' src=a.png>"),
        ("a.html", "<img src=a.png>", 'The "Fram" at sea', '<img alt="The &quot;Fram&quot; at sea" src=a.png>'),
        ("a.html", "<img src=a.png>", 'Sign "x = 3"', '<img alt="Sign &quot;x = 3&quot;" src=a.png>'),
        ("a.html", "<img src=a.png alt='image'>", "Ohm's V > 0", "<img src=a.png alt='Ohm&#39;s V &gt; 0'>"),
        ("a.html", "<img src=a.png>", 'A 12" oar', '<img alt="A 12&quot; oar" src=a.png>'),
        ("a.html", "<img src=a.png>", "R&D &amp; a < b", '<img alt="R&amp;D &amp; a &lt; b" src=a.png>'),
        ("a.html", "<img src=a.png>", "Café on\n   a quay", '<img alt="Caf&#233; on a quay" src=a.png>'),
        ("a.html", "<img src=a.png alt=image>", "(Decorative)", '<img src=a.png alt="">'),
        ("a.md", "![](a.png)", "A quay [left] (old)", r"![A quay \[left\] (old)](a.png)"),
        ("a.md", "![](a.png)", "The range (0, 1] on a line", r"![The range (0, 1\] on a line](a.png)"),
        ("a.md", "![](a.png)", r"A *red* \[box\], 5*3*2", r"![A red \[box\], 5\*3\*2](a.png)"),
        ("a.md", "![](a.png)\n\n[b]: c", "Part [b] of it", "![Part \\[b\\] of it](a.png)\n\n[b]: c"),
        ("a.md", "> ![](a.png)", "A long\n> quay", "> ![A long quay](a.png)"),
        ("a.md", "|![](a.png)|\n|-|", "Left | right", "|![Left &#124; right](a.png)|\n|-|"),
        ("a.md", "![image]\n\n[image]: a.png", "A [new] quay", "![A \\[new\\] quay][image]\n\n[image]: a.png"),
        ("a.md", "![image][]\n\n[image]: a.png", "A quay", "![A quay][image]\n\n[image]: a.png"),
        ("a.qmd", "![C](a.png){fig-alt='image' .x}", "It's wet", "![C](a.png){fig-alt='It&#39;s wet' .x}"),
        ("a.md", "![image](a.png)", "(decorative)", "![](a.png)"),
    ],
)
def test_the_whole_typed_text_lands_escaped_once_and_can_be_undone(drafted, name, page, typed, expected):
    job = drafted({name: page})
    job.edit(new=typed)
    assert apply_drafts(job.site, job.out).changed == (job.page,)
    assert job.page.read_text() == expected
    again = apply_drafts(job.site, job.out)
    assert (again.changed, again.left) == ((), {})
    assert undo_drafts(job.site, job.out).changed == (job.page,)
    assert job.page.read_text() == page


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"'{MARKED}'", '"The water\'s edge"', "<img src='a.png' alt='The water&#39;s edge'>"),
        (f' alt="{MARKED}" src="a.png" class="wide"', ' src="a.png" class="wide" alt="Mine"', '<img alt="Mine" src='),
        (f' alt="{MARKED}"', "", '<img src="a.png" class="wide">'),
        ('alt=""', "alt=Waves", '<img src=a.png alt="Waves">'),
    ],
)
def test_an_alt_attribute_may_be_requoted_moved_or_turned_down(drafted, old, new, expected):
    job = drafted({"a.html": HTML})
    job.edit(old, new)
    apply_drafts(job.site, job.out)
    assert expected in job.page.read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "line", "cause"),
    [
        ("a.html", f'{MARKED}"', "A ferry", 3, "differs"),
        ("a.html", f"{MARKED}'", "A ferry", 5, "differs"),
        ("a.html", MARKED, 'A ferry" title="Mine', 3, "differs"),
        ("a.html", MARKED, 'A ferry"', 3, "differs"),
        ("a.html", f'"{MARKED}"', "“A ferry”", 3, "differs"),
        ("a.html", "noon", "one", 4, "differs"),
        ("a.html", "harbour", "port", 2, "differs"),
        ("a.html", "wide", "narrow", 3, "differs"),
        ("a.html", "<p>It's a short trip.</p>\n", "", 6, "differs"),
        ("a.html", 'alt="">\n', 'alt="">\n<p>More', 7, "differs"),
        ("a.html", MARKED, "", 3, r"empty.*\(decorative\)"),
        ("a.html", f"'{MARKED}'", "' '", 5, "empty"),
        ("a.html", f" alt='{MARKED}'", "", 5, "empty"),
        ("a.html", MARKED, "{{ title }}", 3, "template"),
        ("a.html", f'{MARKED}" src="a.png"', 'A ferry" src="a.png" title="(automatic draft, needs review)"', 3, "diff"),
        ("a.md", f"{MARKED}]", "A ferry", 3, "differs"),
        ("a.md", MARKED, "A ferry](b.png) ![Another", 3, "differs"),
        ("a.md", MARKED, "A ferry]", 3, "differs"),
        ("a.md", f"{MARKED}][quay]", "][quay]", 5, "empty"),
        ("a.md", "[quay]: a.png", "[quay]: b.png", 12, "differs"),
        ("a.md", "Caption", "Title", 10, "differs"),
    ],
)
def test_any_other_change_is_refused_by_line_and_no_page_changes(drafted, name, old, new, line, cause):
    pages = {name: HTML if name == "a.html" else MARKDOWN, "good.md": "![](a.png)"}
    job = drafted(pages)
    job.edit(old, new)
    (job.out / "good.md").write_text("![A ferry](a.png)")
    with pytest.raises(InputError, match=rf"{name}, line {line}, .*{cause}"):
        apply_drafts(job.site, job.out)
    assert {name: (job.site / name).read_text() for name in pages} == pages


def test_emptied_and_cut_off_copies_are_all_named(cli, drafted):
    job = drafted({"a.html": HTML, "b.md": MARKDOWN, "c.md": "No image"})
    job.copy.write_text("")
    (job.out / "b.md").write_text("# The harbour\n\n![A fer")
    (job.out / "c.md").write_text("No images")
    done = cli("alt-text", job.site, "--apply", job.out)
    assert done.returncode == 2
    assert all(place in done.stderr for place in ("a.html, line 1", "b.md, line 3", "c.md, line 1"))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode() + b"\n",
        lambda text: text.rstrip().encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
    ],
)
def test_how_an_editor_saves_the_copy_makes_no_difference(drafted, save, line_end):
    page = "<p>Un café à Genève\n<img src=a.png>\n<p>Fin\n".replace("\n", line_end)
    job = drafted({"a.html": page, "plain.md": "Old\n\ntext"})
    for copy in (job.copy, job.out / "plain.md"):
        copy.write_bytes(save(copy.read_text().replace(MARKED, "Un café")))
    (job.site / "plain.md").write_text("New")
    assert not apply_drafts(job.site, job.out).left
    assert job.page.read_bytes() == page.replace("<img", '<img alt="Un café"').encode()


@pytest.mark.parametrize(
    ("head", "codec", "typed", "written"),
    [
        ("<meta charset=shift_jis>東京", "cp932", "船", "&#33337;"),
        ("<p>Un café à Genève", "cp1252", "10 £ ½", "10 &#163; &#189;"),
        ("\ufeff<p>", "utf-16-be", "Ōtaki", "Ōtaki"),
    ],
)
def test_a_page_keeps_its_encoding(drafted, head, codec, typed, written):
    job = drafted({"a.html": (page := f"{head}<img src=a.png>".encode(codec))})
    job.edit(new=typed, codec=codec)
    apply_drafts(job.site, job.out)
    assert job.page.read_bytes() == f'{head}<img alt="{written}" src=a.png>'.encode(codec)
    undo_drafts(job.site, job.out)
    assert job.page.read_bytes() == page


def test_letters_in_an_encoding_that_can_only_be_guessed_are_refused(drafted):
    job = drafted({"a.html": "<img src=a.png>"})
    job.edit(new="10 £ ½", codec="cp1252")
    with pytest.raises(InputError, match=r"line 1, .*UTF-8"):
        apply_drafts(job.site, job.out)


@pytest.mark.parametrize(
    "typed",
    [
        f"{MARKED} at a quay",
        "(Automatic draft, needs review) A ferry",
        "A ferry (automatic draft,\n needs review).",
        "A ferry (automatic draft",
        "A ferry needs review)",
        "A ferry automatic draft",
        "The water's edge (automatic draft, needs review)",
        "(automatic draft, needs review)",
    ],
)
def test_a_mark_anywhere_in_an_alt_text_is_found_and_not_published(drafted, typed):
    job = drafted({"a.html": "\n<img src=a.png alt='image'>"})
    job.edit(new=typed)
    assert "line 2" in apply_drafts(job.site, job.out).left[job.copy]
    assert job.page.read_text() == "\n<img src=a.png alt='image'>"
    assert [finding.problem for finding in check_alt_text(job.copy, unreviewed=True).findings] == ["unreviewed"]


@pytest.mark.parametrize(
    ("page", "found"),
    [
        ('<img src=a alt="A ferry"\n title="{}">', 1),
        ("![A ferry](a) {}", 1),
        ("{} ![A ferry](a)", 1),
        ("![A ferry](a)\n\n*Bergen {}*", 1),
        ('<img src=a role=none alt="A ferry {}">', 1),
        ('<img src=a aria-label=Ferry alt="A ferry {}">', 1),
        ("![A ferry](a)\n\nEach draft ends with {}.", 0),
    ],
)
def test_a_mark_beside_an_alt_text_is_found(site, page, found):
    folder = site({"a.md": page.format("(automatic draft, needs review)")})
    assert [finding.problem for finding in check_alt_text(folder, unreviewed=True).findings] == ["unreviewed"] * found


def test_undo_goes_back_run_by_run_and_overwrites_no_later_edit(cli, drafted):
    job = drafted({"a.md": "![image](a.png)", "b.md": "![](a.png)"})
    for text in ("First", "Second"):
        for name in ("a.md", "b.md"):
            (job.out / name).write_text(f"![{text}](a.png)")
        apply_drafts(job.site, job.out)
    (job.site / "b.md").write_text("New ![Second](a.png)")
    done = cli("alt-text", job.site, "--undo", job.out, "--json")
    assert (done.returncode, [row["page"] for row in json.loads(done.stdout)["left"]]) == (1, [str(job.site / "b.md")])
    assert [(job.site / name).read_text() for name in ("a.md", "b.md")] == ["![First](a.png)", "New ![Second](a.png)"]
    record = json.loads((job.out / ".tellmore-undo" / "2.json").read_text())
    assert record["pages"][0]["alt_texts"] == [{"line": 1, "old": "First", "new": "Second"}]

    (job.site / "b.md").write_text("![Second](a.png)")
    assert [cli("alt-text", job.site, "--undo", job.out).returncode for _ in range(3)] == [0, 0, 2]
    assert [(job.site / name).read_text() for name in ("a.md", "b.md")] == ["![image](a.png)", "![](a.png)"]


@pytest.mark.parametrize("content", ["{", '{"format": 2, "pages": []}', '{"format": 1, "pages": [{"page": 1}]}'])
def test_a_damaged_or_newer_undo_record_is_refused(drafted, content):
    job = drafted({"a.md": "![](a.png)"})
    job.edit()
    apply_drafts(job.site, job.out)
    (job.out / ".tellmore-undo" / "1.json").write_text(content)
    with pytest.raises(InputError, match=r"1\.json: .*damaged, or from a newer"):
        undo_drafts(job.site, job.out)


def test_drafts_written_in_place_can_be_undone(model, site, png, tmp_path):  # noqa: F811
    folder = site({"a.html": HTML, "a.png": png()})
    draft_alt_text(folder, tmp_path / "out", in_place=True)
    assert undo_drafts(folder, tmp_path / "out").changed == (folder / "a.html",)
    assert (folder / "a.html").read_text() == HTML


@pytest.mark.parametrize("finish", [False, True])
@pytest.mark.parametrize(("function", "changed"), [("chmod", 0), ("replace", 1)])
def test_an_interrupted_apply_is_finished_or_undone_whole(drafted, monkeypatch, function, changed, finish):
    names = ["a.md", "b.md"]
    job = drafted(dict.fromkeys(names, "![image](a.png)"))
    for name in names:
        (job.out / name).write_text("![A [red] ferry](a.png)")
    real = getattr(os, function)

    def interrupt(path, *arguments, **options):
        if os.path.basename(path).startswith(".b.md" if changed else ".a.md"):  # noqa: PTH119
            raise KeyboardInterrupt
        return real(path, *arguments, **options)

    def applied():
        return sum("ferry" in (job.site / name).read_text() for name in names)

    with monkeypatch.context() as patched:
        patched.setattr(os, function, interrupt)
        with pytest.raises(KeyboardInterrupt):
            apply_drafts(job.site, job.out)
    assert applied() == changed
    if finish:
        assert (apply_drafts(job.site, job.out).left, applied()) == ({}, 2)
    assert (undo_drafts(job.site, job.out).left, applied()) == ({}, 0)


def without_alt_texts(name, text):
    """Tags and text as the standard library's parser sees them. The product does not use it."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, [a for a in attributes if a[0] != "alt"]))
    parser.handle_data = parser.handle_endtag = parser.handle_comment = found.append
    parser.feed(MarkdownIt("commonmark").enable("table").render(text) if name == "a.md" else text)
    return found


@pytest.mark.parametrize(
    ("name", "page"),
    [("a.html", HTML), ("a.md", MARKDOWN.replace('{.wide fig-alt="IMG_2041"}', ""))],
    ids=["html", "md"],
)
def test_random_edits_of_a_copy_never_change_anything_but_alt_texts(drafted, name, page):
    job, random, applied = drafted({name: page}), Random(name), 0
    clean = job.copy.read_text().replace(MARKED, "A ferry")
    places = [index for index in range(len(clean)) if clean.startswith("A ferry", index)]
    pieces = [*"\"'[]()<>=|\\*`&{}!é \n", "", "word", "\n\n", "](", "![", " alt=", "<img ", "-->", "<!--", "&quot;"]
    tries = 150 * int(os.environ.get("TELLMORE_FUZZ", "1"))
    for _ in range(tries):
        text = clean
        for _ in range(random.choice((1, 1, 2, 3))):
            start = random.choice([random.randrange(len(text)), *[random.choice(places) + random.randrange(9)] * 3])
            text = text[:start] + random.choice(pieces) + text[start + random.choice((0, 0, 0, 1, 7, 40)) :]
        job.copy.write_text(text)
        try:
            changed = apply_drafts(job.site, job.out).changed
        except InputError as error:
            changed = ()
            assert f"{name}, line " in str(error)
        if changed:
            applied += 1
            assert without_alt_texts(name, job.page.read_text()) == without_alt_texts(name, page)
            undo_drafts(job.site, job.out)
        assert job.page.read_text() == page
    assert tries / 10 < applied < tries * 0.9
