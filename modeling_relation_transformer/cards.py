"""A repository's README. Each upload rewrites its own marked sections, and leaves whatever people wrote around them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

REPO = "@@repo@@"
"""Stands for the repository's full name, which only the Hub knows if the owner was left out."""

_FRONT_MATTER = re.compile(r"\ufeff?\s*---[ \t]*\n(.*?\n)?---[ \t]*(?:\n|$)", re.DOTALL)
_MARKUP = re.compile(r"([\\`*_\[\]<>|&#$~!@])")


@dataclass(frozen=True)
class Card:
    """`facts` replace an earlier README's metadata, and `defaults` yield to it. None removes a key or a section."""

    sections: Mapping[str, str | None]
    facts: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    tags: Sequence[str] = ()

    def __or__(self, other: "Card") -> "Card":
        return Card(
            {**self.sections, **other.sections},
            {**self.facts, **other.facts},
            {**self.defaults, **other.defaults},
            (*self.tags, *other.tags),
        )

    def render(self, repo_id: str, earlier: str = "") -> str:
        metadata, text = split_readme(earlier)
        old_tags = metadata.get("tags") or []
        tags = dict.fromkeys(map(str, [*(old_tags if isinstance(old_tags, list) else [old_tags]), *self.tags]))
        metadata = {**self.defaults, **metadata, "tags": list(tags) or None, **self.facts}
        for name, section in self.sections.items():
            opening, closing = f"<!-- tellmore {name}: the next upload rewrites this -->", f"<!-- end of {name} -->"
            block = f"{opening}\n\n{section.strip().replace(REPO, repo_id)}\n\n{closing}" if section else ""
            old = re.search(f"{re.escape(opening)}.*?{re.escape(closing)}", text, re.DOTALL)
            text = text[: old.start()] + block + text[old.end() :] if old else f"{text.rstrip()}\n\n{block}"
        stated = {key: value for key, value in metadata.items() if value is not None}
        header = yaml.safe_dump(stated, sort_keys=False, allow_unicode=True).replace(f"'{REPO}'", f"'{repo_id}'")
        return f"---\n{header}---\n\n{text.strip()}\n"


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
