import codecs

import pytest

from tellmore.corpus import find_pages, read_page
from tellmore.pages.text import text_of
from tellmore.runtime.errors import InputError


@pytest.fixture
def images(site):
    def read(content, name="page.html"):
        return read_page(find_pages(site({name: content}) / name)[0]).images

    return read


def test_only_what_a_browser_would_show_is_an_image(images):
    found = images(
        '<!-- <img src=comment> --><script>"<img src=script>"</script><textarea><img src=area></textarea>\r\n'
        "<pre>&lt;img src=escaped&gt;</pre><p title='<img src=attribute>'>\r"
        '  <IMG SRC=a.png ALT="first &amp; R&D" alt="second">\n'
        "<video><img src=fallback></video><table><tr><td><img src=cell></td><img src=fostered>"
    )
    assert [(image.kind, image.src, image.line) for image in found] == [
        ("image", "a.png", 3),
        ("video", "", 4),
        ("image", "cell", 4),
        ("image", "fostered", 4),
    ]
    assert (found[0].alt, found[0].column) == ("first & R&D", 3)


def test_markdown_images_are_found_outside_code_and_front_matter(images):
    text = (
        "---\ncover: ![](front.png)\n---\n"
        "`![](span.png)` \\![](link.png) <!-- ![](comment.png) --> ![](undefined]\n\n"
        "```\n![](fence.png)\n```\n\n    ![](indented.png)\n\n"
        "> - one\n>   two ![a *b* \\[c\\]][Ref] <img\n>   src=raw.png>\n\n"
        "| a | b |\n|---|---|\n| x \\| y | ![](<my cell.png>) |\n\n"
        "!!! note\n\n    ![](note.png)\n\n"
        "![]({{ site.baseurl }}/jekyll.png)\n\n"
        "<!--\n\n![](long-comment.png)\n-->\n\n[ref]: reference.png\n"
    )
    assert [(image.src, image.alt, image.line, image.column) for image in images(text, "page.md")] == [
        ("reference.png", "a b [c]", 13, 9),
        ("raw.png", None, 13, 29),
        ("my cell.png", None, 18, 12),
        ("note.png", None, 22, 5),
        ("{{ site.baseurl }}/jekyll.png", None, 24, 1),
    ]


def test_formulas_do_not_count_among_an_article_s_images(images):
    found = images('<span class=mwe-math-element><img src=a alt="x^2" style="width:2ex"></span><img src=b>')
    assert [image.incidental for image in found] == [True, False]


def test_a_rule_at_the_top_is_not_front_matter(images):
    assert len(images("---\n\n![](https://example.org/a.png)\n\n---\n", "page.md")) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.html", "<figure><figcaption>The <b>Māori</b><br>haka</figcaption><p><img src=a></p></figure>"),
        ("a.html", "<figure><figure><img src=a></figure><figcaption>The Māori haka</figcaption></figure>"),
        ("a.html", "<figure><img src=a><figcaption>The Māori haka<sup><a href=#n>1</a></sup><style>p{}</style>"),
        ("a.html", "<div class=wp-caption><a href=b><img src=a></a><p class=wp-caption-text>The Māori haka</div>"),
        ("a.html", "<li class=gallerybox><div class=thumb><img src=a></div><div class=gallerytext>The Māori haka"),
        ("a.html", "<div><span><img src=a></span><div class=infobox-caption>The Māori haka</div></div>"),
        ("a.md", '![](a "The Māori haka")'),
        ("a.md", "![](a)\n*The Māori haka*"),
        ("a.md", "[![](a)](b)\n\n_The Māori haka_"),
        ("a.md", "<figure>\n\n![](a)\n\n<figcaption>The Māori haka</figcaption>\n</figure>"),
    ],
)
def test_captions(images, name, content):
    assert [image.caption for image in images(content, name)] == ["The Māori haka"]


def test_an_image_takes_no_other_image_s_caption(images):
    found = images(
        "<img src=bare><figure><figure><img src=one><figcaption>Left <img src=flag></figcaption></figure>"
        "<figure><img src=two></figure></figure><img src=last><div class=wp-caption><img src=x width=9>Its</div>"
    )
    assert [image.caption for image in found] == [None, "Left", None, None, None, None]


def test_the_paragraph_is_the_one_around_or_else_the_nearest_in_the_section(images):
    found = images(
        "<img src=a><nav><p>Menu</p></nav><p> </p><p>First.</p><img src=b><h2>Next</h2>"
        "<p>Press the <img src=c> button to start it.</p><p>Last.</p>"
    )
    assert [image.paragraph for image in found] == ["First.", "First.", "Press the button to start it."]


def test_a_logo_gets_no_paragraph_that_is_about_something_else(images):
    found = images("<nav><img src=a></nav><img src=b><figure><img src=c><figcaption>C</figcaption></figure><p>On C.")
    assert [image.paragraph for image in found] == [None, None, "On C."]


@pytest.mark.parametrize(
    ("markup", "addresses"),
    [
        ('<img src="blank.gif" data-src=" real.jpg ">', ("real.jpg",)),
        ('<img srcset="w_1,h_2/s.jpg 320w, l.jpg 800w,m.jpg 500w">', ("l.jpg", "m.jpg", "w_1,h_2/s.jpg")),
        ('<picture><source srcset="b.webp, c.webp 2x"><img src=a.jpg></picture>', ("a.jpg", "c.webp", "b.webp")),
        ('<img src="data:,x" srcset="a.jpg">', ("a.jpg", "data:,x")),
    ],
)
def test_addresses_come_best_first(images, markup, addresses):
    assert images(markup)[0].addresses == addresses


@pytest.mark.parametrize(
    ("head", "codec", "alt"),
    [
        ("", "utf-8", "Ōtaki café"),
        ("\ufeff", "utf-16-be", "Ōtaki 🦜"),
        ("<meta charset=iso-8859-1>", "cp1252", "“Café”"),
        ("<meta charset=iso-8859-1>", "utf-8", "Café"),
        ('<meta http-equiv=Content-Type content="text/html; charset=Shift_JIS">', "cp932", "東京の表通り"),
        ('<?xml version="1.0" encoding="koi8-r"?><script src="a"/>', "koi8-r", "Москва"),
        ("", "cp1252", "Un café à Genève"),
    ],
)
def test_encodings(images, head, codec, alt):
    assert images(f'{head}<img src=a alt="{alt}">'.encode(codec))[0].alt == alt


def test_a_folder_gives_each_of_its_own_pages_once(site, tmp_path):
    folder = site(dict.fromkeys(["b.HTML", "a/c.md", "x.txt", ".git/d.md", "node_modules/e.md"], ""))
    (tmp_path / "outside.html").write_text("")
    (folder / "leaves.html").symlink_to(tmp_path / "outside.html")
    (folder / "a" / "loop").symlink_to(folder)
    found = find_pages([folder, folder / "a" / "c.md"])
    assert [(file.name.as_posix(), file.root) for file in found] == [("b.HTML", folder), ("a/c.md", folder)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.html", b"\x89PNG\0\0", "not a text file"),
        ("a.csv", b"a,b\n", "not an HTML or Markdown file"),
        ("a.html", codecs.BOM_UTF16_LE + b"<\0p", "not valid UTF-16"),
    ],
)
def test_what_is_no_page_is_refused(images, name, content, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        images(content, name)


@pytest.mark.parametrize(
    "page",
    [
        "<figure>{}<figcaption>A quay</figcaption></figure>",
        "<a href=/>{}Home</a>",
        "<p id=label>A quay</p>{}",
    ],
)
def test_a_text_that_images_share_is_read_no_more_often_for_more_of_them(page, site, monkeypatch):
    calls, counts = [], []
    for module in ("captions", "names", "reading"):
        monkeypatch.setattr(f"tellmore.pages.{module}.text_of", lambda node: calls.append(1) or text_of(node))
    for images in (3, 30):
        calls.clear()
        [file] = find_pages(site({"a.html": page.format("<img src=a aria-labelledby=label>" * images)}))
        assert len(read_page(file).images) == images
        counts.append(len(calls))
    assert 0 < counts[0] == counts[1]


def test_only_the_start_of_a_picture_that_is_never_closed_is_searched_for_sources(site):
    page = "<picture><source srcset=near.png><img src=a.png>" + "<br>" * 100 + "<source srcset=far.png>"
    [file] = find_pages(site({"a.html": page}))
    assert read_page(file).images[0].addresses == ("a.png", "near.png")
