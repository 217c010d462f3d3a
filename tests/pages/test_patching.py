from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tellmore.corpus import find_pages
from tellmore.pages import read_pages
from tellmore.pages.patching import NotPatchable, patch


def patcher(path):
    [(file, source, page)] = read_pages(find_pages(path), [])
    return lambda text: patch(file, source, page, dict.fromkeys(page.images, text))


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.html", "<IMG\r\n SRC=a/>", '<IMG alt="New"\r\n SRC=a/>'),
        ("a.html", "\r\n\r\n\r<img ALT = 'x\r\ny' alt=z>", "\r\n\r\n\r<img ALT = 'New' alt=z>"),
        ("a.html", "<img alt=x src=a><img alt src=a>", '<img alt="New" src=a><img alt="New" src=a>'),
        ("a.html", '<img alt=""/><img alt= >', '<img alt="New"/><img alt= "New">'),
        ("a.html", "<img title=' alt=\"x\"' data-alt=y>", '<img alt="New" title=\' alt="x"\' data-alt=y>'),
        ("a.md", "\ufeff`![](a)` ![](a) ![x [y]](a 'T')\r\n", "\ufeff`![](a)` ![New](a) ![New](a 'T')\r\n"),
        ("a.md", "![r] ![r][] ![x][r]\n\n[r]: a", "![New][r] ![New][r] ![New][r]\n\n[r]: a"),
        ("a.md", "> 1.\t![x\n>\ty](a) ![](a)", "> 1.\t![New](a) ![New](a)"),
        ("a.md", "# ![](a) #\n\n[![](a)](b)\n===", "# ![New](a) #\n\n[![New](a)](b)\n==="),
        ("a.md", "![](a)|\\| ![](a)\n-|-\n![\\|](a)|![](a)", "![New](a)|\\| ![New](a)\n-|-\n![New](a)|![New](a)"),
        ("a.md", "- <div>\n\t<img\n  alt=x>\n  </div>", '- <div>\n\t<img\n  alt="New">\n  </div>'),
        ("a.md", "x[^1]\n\n[^1]: ![](a)\n\n    ![](a)", "x[^1]\n\n[^1]: ![New](a)\n\n    ![New](a)"),
        ("a.md", "![C](a){fig-alt='x'} ![](a){alt=x}", "![C](a){fig-alt='New'} ![](a){alt=\"New\"}"),
        ("a.md", "[![](a){.x}](b)", "[![New](a){.x}](b)"),
        ("a.md", "<p markdown>\r\n\t![](a) <img>\r\n</p>", '<p markdown>\r\n\t![New](a) <img alt="New">\r\n</p>'),
        ("a.md", "\u00a0\nx ![](a)", "\u00a0\nx ![New](a)"),
    ],
)
def test_only_the_alt_text_changes(site, name, before, after):
    assert patcher(site({name: before}))("New") == after.encode()


@pytest.mark.parametrize(
    ("head", "codec", "written"),
    [
        (b"\xef\xbb\xbf\xff broken \x00", "utf-8", "Ōé"),
        ("\ufeff🦜\r\n".encode("utf-16-le"), "utf-16-le", "Ōé"),
        (b"<p>ASCII, with no declaration", "ascii", "&#332;&#233;"),
        (b"<meta charset=latin1>caf\xe9 \x81\x9d", "ascii", "&#332;&#233;"),
        (
            b"<meta charset=shift_jis>\x87\x90\xfa\x5c\x95\x5c",
            "ascii",
            "&#332;&#233;",
        ),  # two do not survive re-encoding
        ("<meta charset=iso-2022-jp>東京".encode("iso-2022-jp"), "ascii", "&#332;&#233;"),
    ],
)
def test_other_bytes_survive_in_any_encoding(site, head, codec, written):
    page = site({"a.html": head + "<img src=a>\r\n".encode(codec)})
    assert patcher(page)("Ōé") == head + f'<img alt="{written}" src=a>\r\n'.encode(codec)


def elements(html):
    """By the standard library's parser, which the product does not use."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(html)
    return found


@pytest.mark.parametrize("name", ["a.html", "a.md"])
def test_any_draft_stays_text(site, name):
    markup = "<img src=a alt='x'> <img src=b>"
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    render = markdown.render if name == "a.md" else str
    write = patcher(site({name: f"`a *b ![](c) {markup}\n\n|h|\n|-|\n|![](d) {markup}|" if name == "a.md" else markup}))
    plain = elements(render(write("x").decode()))
    pieces = [*"[]()|\\*_`~^!<>&\"'{}$#é", "&amp;", "a b", "](x)", "-->", "<script>", "{{", "onerror="]

    @settings(max_examples=60, derandomize=True, database=None, deadline=None)
    @given(st.lists(st.sampled_from(pieces), min_size=1, max_size=8).map("".join))
    def check(text):
        patched = write(text).decode()
        assert elements(render(patched)) == [
            (tag, {**rest, "alt": text} if tag == "img" else rest) for tag, rest in plain
        ]
        assert "{" not in patched

    check()


@pytest.mark.parametrize("page", ["![x|y](a)|b\n-|-\n1|2|![](c)", "a|![x\ny](b)\n-|-"])
def test_a_patch_that_would_change_the_page_s_structure_is_refused(site, page):
    # The old alt text's bar or line break is all that keeps these lines from being a table.
    with pytest.raises(NotPatchable):
        patcher(site({"a.md": page}))("New")
