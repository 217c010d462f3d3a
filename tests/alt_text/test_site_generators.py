"""Images that a site generator, a notebook or a link's icon would otherwise hide from `--check`."""

import json

import pytest

from tellmore.alt_text import check_alt_text
from tellmore.pages import find_pages, read_page
from tellmore.pages.source import read_source

ALT = "A heron on a jetty"
# Each page without and with a name, which goes where NAME stands.
PAGES = [
    ("a.md", '{{< figure src="b.png"NAME >}}', f' alt="{ALT}"'),
    ("a.md", '<img src="{{ "/b.png" | relative_url }}"NAME>', f' alt="{ALT}"'),
    ("a.md", "![NAME][b]\n\n[b]: {{ site.url }}/b.png", ALT),
    ("a.md", '{{< figure\n  src="b.png"NAME\n>}}', f'\n  alt="{ALT}"'),
    ("a.md", "![[b.pngNAME|300]]", f"|{ALT}"),
    ("a.md", "```{figure} b.png\nNAME\nThe harbour.\n```", f":alt: {ALT}\n"),
    ("a.md", ":::{image} b.png\nNAME\n:::", f":alt: {ALT}"),
    ("a.md", "````{tip}\n```{note}\n![NAME](b.png)\n```\n````", ALT),
    ("a.mdx", "<img src={require('./b.png').default} style={{width: 30}}NAME />", f' alt="{ALT}"'),
    ("a.mdx", "<img src={b}NAME />", ' alt={t("heron")}'),
    ("a.mdx", '<Tabs>\n  <TabItem value="b">\n    ![NAME](b.png)\n  </TabItem>\n</Tabs>', ALT),
    (
        "a.html",
        '<img src="b.png" {{ with .Width }}width="{{ . }}"{{ end }}NAME>',
        ' {{ with .Alt }}alt="{{ . }}"{{ end }}',
    ),
    ("a.html", '<map name="m"><area href="b.html"NAME></map>', f' alt="{ALT}"'),
    ("a.html", '<object data="b.svg" type="image/svg+xml">NAME</object>', ALT),
    ("a.html", '<a href="/"><svg>NAME<circle r="4"/></svg></a>', f"<title>{ALT}</title>"),
    ("a.html", '<button><svg aria-hidden="true"></svg>NAME</button>', "Search"),
]


@pytest.mark.parametrize(("name", "page", "naming"), PAGES)
def test_an_image_is_found_and_is_fine_once_it_is_named(name, page, naming, tmp_path):
    (tmp_path / name).write_text(page.replace("NAME", "") + "\n")
    assert len(check_alt_text(tmp_path).findings) == 1
    (tmp_path / name).write_text(page.replace("NAME", naming) + "\n")
    assert not check_alt_text(tmp_path).findings


@pytest.mark.parametrize(("name", "page", "naming"), [PAGES[0], PAGES[1], PAGES[8]])
def test_an_alt_text_goes_into_a_template_tag_without_touching_its_code(name, page, naming, tmp_path):
    (tmp_path / name).write_text(page.replace("NAME", ""))
    (file,) = find_pages(tmp_path)
    slot = read_page(file).images[0].slot
    patched = read_source(file).edited([(slot.start, slot.end, slot.before + ALT + slot.after)])
    assert patched.text == page.replace("NAME", "").replace(" src", f"{naming} src")


def test_examples_in_code_are_no_images(tmp_path):
    (tmp_path / "a.md").write_text("````md\n```{note}\n![](b.png)\n```\n````\n\n`![[b.png]]` `{{< figure src=b >}}`\n")
    assert check_alt_text(tmp_path).images == 0


@pytest.mark.parametrize("alt", ["Screencast from 02 11 2024 19 03 55", "Bildschirmfoto 2024-11-02 um 19.03.55"])
def test_the_name_of_a_screen_capture_is_a_file_name(alt, tmp_path):
    (tmp_path / "a.md").write_text(f"![{alt}](b)\n\n![Screencast of a menu in 2024](c)\n")
    assert [(finding.image.line, finding.problem) for finding in check_alt_text(tmp_path).findings] == [
        (1, "file_name")
    ]


def test_a_notebook_is_checked_in_its_markdown_cells_and_other_files_are_counted(cli, tmp_path):
    cells = [
        {"cell_type": "code", "source": ["'![](code.png)'"]},
        {"cell_type": "markdown", "source": [f'<img src="a.png" alt="{ALT}">\n', "\n", 'é "x" ![](b.png)']},
    ]
    (tmp_path / "a.ipynb").write_text(text := json.dumps({"cells": cells}, indent=1))
    (tmp_path / "b.pug").write_text("img(src=b)")
    (finding,) = check_alt_text(tmp_path).findings
    assert text.splitlines()[finding.image.line - 1][finding.image.column - 1 :].startswith("![](b.png)")
    assert finding.image.slot is None
    done = cli("alt-text", tmp_path, "--check")
    assert "1 file of other kinds not read" in done.stdout
    assert "1 .pug" in done.stderr
