import re
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("benchmarks/*.md"))]


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings."""
    seen, found = Counter(), set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(part.content for part in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return found


def broken_links(page):
    parts = [part for token in tokens(page) for part in token.children or ()]
    for address in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        link = urlsplit(address)
        target = page.parent / unquote(link.path) if link.path else page
        if not link.scheme and not (target.exists() and (not link.fragment or link.fragment in anchors(target))):
            yield address


def test_a_missing_file_image_or_heading_is_a_broken_link(tmp_path):
    (tmp_path / "other.md").write_text("# What `--data` is\n\n## Twice\n\n## Twice\n\n```\n# Code\n```\n")
    good = ["other.md", "other.md#what---data-is", "other.md#twice-1", "#own", "https://example.org/a.md"]
    bad = ["gone.md", "other.md#code", "other.md#twice-2", "#other"]
    links = " ".join(f"[a]({address})" for address in good + bad)
    (tmp_path / "page.md").write_text(f"# Own\n\n| A |\n|---|\n| {links} ![a](gone.png) `[a](code.md)` |\n")
    assert list(broken_links(tmp_path / "page.md")) == [*bad, "gone.png"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_relative_link_leads_to_a_file_and_a_heading(page):
    assert not list(broken_links(page))


def test_the_examples_of_extending_run(tmp_path):
    """In a process of their own, so that no other test sees what they register."""
    command = [sys.executable, "-m", "doctest", "-v", ROOT / "docs" / "extending.md"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.search(r"^[1-9]\d* passed", done.stdout, re.MULTILINE)
