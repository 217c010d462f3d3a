"""A repository's README. Each upload rewrites its own marked sections, and leaves whatever people wrote around them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

REPO = "@@repo@@"
"""Stands for the repository's full name, which only the Hub knows if the owner was left out."""

_FRONT_MATTER = re.compile(r"\ufeff?\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)", re.DOTALL)
_OPENING = "<!-- tellmore {}: the next upload rewrites this -->"
_MARKUP = re.compile(r"([\\`*_\[\]<>|&#$~!@])")


@dataclass(frozen=True)
class Card:
    """`facts` replace an earlier README's metadata, and `defaults` yield to it. None removes a key or a section.

    A new section goes to the end, and an old one keeps its place, unless `ahead_of` names some that it must precede.
    """

    sections: Mapping[str, str | None]
    facts: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()
    ahead_of: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __or__(self, other: "Card") -> "Card":
        return Card(
            {**self.sections, **other.sections},
            {**self.facts, **other.facts},
            {**self.defaults, **other.defaults},
            (*self.tags, *other.tags),
            {**self.ahead_of, **other.ahead_of},
        )

    def render(self, repo_id: str, earlier: str = "") -> str:
        metadata, text = split_readme(earlier)
        old_tags = metadata.get("tags") or []
        tags = dict.fromkeys(map(str, [*(old_tags if isinstance(old_tags, list) else [old_tags]), *self.tags]))
        metadata = {**self.defaults, **metadata, "tags": list(tags) or None, **self.facts}
        for name, section in self.sections.items():
            text = _with_section(text, name, section and section.replace(REPO, repo_id), self.ahead_of.get(name, ()))
        stated = {key: value for key, value in metadata.items() if value is not None}
        header = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True).replace(f"'{REPO}'", f"'{repo_id}'")
        return f"---\n{header}---\n\n{text.strip()}\n"


def _with_section(text: str, name: str, section: str | None, ahead_of: Sequence[str]) -> str:
    opening, closing = _OPENING.format(name), f"<!-- end of {name} -->"
    place, old = len(text), re.search(f"{re.escape(opening)}.*?{re.escape(closing)}", text, re.DOTALL)
    if old:
        text, place = text[: old.start()] + text[old.end() :].lstrip("\n"), old.start()
    place = min([place, *(at for later in ahead_of if (at := text.find(_OPENING.format(later))) >= 0)])
    block = section and f"{opening}\n\n{section.strip()}\n\n{closing}"
    return "\n\n".join(filter(None, [text[:place].rstrip("\n"), block, text[place:].lstrip("\n")]))


def split_readme(readme: str) -> tuple[dict[str, Any], str]:
    """Its metadata and its text."""
    readme = readme.replace("\r\n", "\n")
    found = _FRONT_MATTER.match(readme)
    if not found:
        return {}, readme
    try:
        metadata = yaml.safe_load(found[1] or "") or {}
    except yaml.YAMLError as error:
        raise ValueError(f"the metadata at the top of README.md is not valid YAML: {error}") from error
    if not isinstance(metadata, dict):
        raise ValueError("the metadata at the top of README.md must be lines of `key: value`")
    return metadata, readme[found.end() :]


def plain(text: object) -> str:
    """`text` on one line, where Markdown and HTML will show it as it is."""
    return _MARKUP.sub(r"\\\1", " ".join(str(text).split()))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))
