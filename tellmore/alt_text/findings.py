"""What is wrong with an image's alt text, and what was done about it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import ClassVar

from tellmore.pages import PageFile, PageImage
from tellmore.runtime.terminal import visible

FORMAT = 1
DRAFT_MARK = "(automatic draft, needs review)"
# Also what is left of a mark that was only partly deleted.
MARK_PATTERN = re.compile(
    r"(?i)\(\s*automatic(\s+draft|\W*$)|draft\W+needs\s+review|automatic\s+draft\W*(needs|$)|needs\s+review\s*\)"
)
DECORATIVE = re.compile(r"\W*decorative\W*", re.IGNORECASE)  # typed in place of an alt text
_LONGEST_QUOTE = 80


class Problem(StrEnum):
    MISSING = "missing"
    FILE_NAME = "file_name"
    FILLER = "filler"
    REPEATS_CAPTION = "repeats_caption"
    EMPTY_LINK = "empty_link"
    DECORATIVE = "decorative"
    UNREVIEWED = "unreviewed"
    CONFLICT = "conflict"
    MISFIT = "misfit"


_MESSAGES = {
    Problem.MISSING: "{name} is missing",
    Problem.FILE_NAME: "{name} is a file name",
    Problem.FILLER: "{name} is a filler",
    Problem.REPEATS_CAPTION: "{name} repeats the caption",
    Problem.EMPTY_LINK: "{name} is missing for a link's only content",
    Problem.DECORATIVE: "the image is marked as decorative",
    Problem.UNREVIEWED: "{name} is a draft that nobody has reviewed",
    Problem.CONFLICT: "the image is marked as decorative, but has a label",
    Problem.MISFIT: "{name} does not fit the image",
}
ADVICE = {
    Problem.MISSING: "Describe the image, or mark it as decorative.",
    Problem.FILE_NAME: "Say what the image shows, and not what its file is called.",
    Problem.FILLER: "Say what the image shows.",
    Problem.REPEATS_CAPTION: "Say what the caption leaves out, or screen readers say the same twice.",
    Problem.EMPTY_LINK: "Say where the link leads, or what the button does.",
    Problem.DECORATIVE: "Make sure that the image says nothing of its own.",
    Problem.UNREVIEWED: "Compare the draft with its image, and remove its mark.",
    Problem.CONFLICT: "Remove the label, or the mark as decorative.",
    Problem.MISFIT: "Compare the text with the image, which may have been replaced.",
}


@dataclass(frozen=True)
class Finding:
    """An image whose alt text has a problem.

    `draft` is the model's text, and `new_alt` what was written into the page. `note` is for the reviewer.
    """

    file: PageFile
    image: PageImage
    problem: Problem
    draft: str | None = None
    new_alt: str | None = None
    note: str | None = None

    @property
    def message(self) -> str:
        if self.problem == Problem.EMPTY_LINK and self.image.hidden_by:
            return f"a link's only content is hidden by {self.image.hidden_by}"
        has_no_alt = self.image.label or (self.image.kind == "graphic" and not self.image.slot)
        return _MESSAGES[self.problem].format(name="the label" if has_no_alt else "alt text")

    @property
    def description(self) -> str:
        """The message, with the alt text and the image's address."""
        said, src = (self.image.label or self.image.alt or "").strip(), self.image.src
        return self.message + (f": {_short(said)!r}" if said else "") + (f" ({_short(src)})" if src else "")

    def to_json(self) -> dict[str, object]:
        image = self.image
        return {
            "file": str(self.file.path),
            "line": image.line,
            "column": image.column,
            "problem": self.problem.value,
            "message": self.message,
            "src": image.src,
            "alt": image.alt,
            "label": image.label,
            "caption": image.caption,
            "paragraph": image.paragraph,
            "draft": self.draft,
            "new_alt": self.new_alt,
            "needs_review": self.draft is not None,
            "note": self.note,
        }

    def lines(self) -> Iterator[str]:
        """The finding as the command prints it.

        Starts as a compiler's message does, so that editors and CI services link it.
        """
        yield f"{self.file.path}:{self.image.line}:{self.image.column}: {self.description}"
        if self.draft:
            yield f"    draft, needs review: {self.draft}"
        if self.note:
            yield f"    {self.note}"


@dataclass(frozen=True)
class AltTextReport:
    """The result of checking or drafting alt text: the findings, and counts of pages and images.

    `decorative`, `unreviewed`, `hidden` and `ignored` count images that were left alone, `known` the findings that the
    baseline has, and `excluded` pages. `skipped` names pages that cannot be read. `verified` counts the alt texts that
    were compared with their images, and `unverified` says why others were not.
    """

    findings: tuple[Finding, ...]
    pages: int
    images: int
    decorative: int
    unreviewed: int
    skipped: tuple[str, ...]
    model: str | None = None
    review: Path | None = None
    patched: tuple[Path, ...] = ()
    unread: tuple[Path, ...] = ()  # files of other kinds that may show images
    hidden: int = 0
    ignored: int = 0
    known: int = 0
    excluded: int = 0
    verified: int = 0
    unverified: tuple[str, ...] = ()

    @property
    def is_incomplete(self) -> bool:
        """Whether a page cannot be read, or none of the images that were to be looked at."""
        return bool(self.skipped or (self.unverified and not self.verified))

    @property
    def unchecked(self) -> list[str]:
        """A line for each file that was not read, and each alt text that was not compared with its image."""
        return [*(f"{path}: files of this kind are not read" for path in self.unread), *self.unverified]

    @property
    def drafts(self) -> int:
        return sum(finding.draft is not None for finding in self.findings)

    def to_json(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "pages": self.pages,
            "images": self.images,
            "decorative": self.decorative,
            "unreviewed": self.unreviewed,
            "skipped": list(self.skipped),
            "unread": [str(path) for path in self.unread],
            **{name: getattr(self, name) for name in ("hidden", "ignored", "known", "excluded", "verified")},
            "unverified": list(self.unverified),
            "model": self.model,
            "review": self.review and str(self.review),
            "patched": [str(path) for path in self.patched],
            "findings": [finding.to_json() for finding in self.findings],
        }

    @property
    def tally(self) -> str:
        found = counted(len(self.findings), "finding")
        others = (
            (self.known, "known finding", "in the baseline"),
            (self.ignored, "finding", "ignored"),
            (self.decorative, "decorative image", "left alone"),
            (self.hidden, "hidden image", "left alone"),
            (self.unreviewed, "earlier draft", "still to be reviewed"),
            (self.verified, "alt text", "compared with the image"),
            (len(self.unverified), "alt text", "not compared with the image"),
            (self.excluded, "page", "excluded"),
            (len(self.unread), "file", "of other kinds not read"),
        )
        parts = (f"{counted(count, noun)} {rest}" for count, noun, rest in others if count)
        return "; ".join([f"{found} in {counted(self.images, 'image')} on {counted(self.pages, 'page')}", *parts])

    def summary(self) -> str:
        lines = [*(line for finding in self.findings for line in finding.lines()), *self.unverified, self.tally]
        if self.review:
            lines.append(f"{counted(self.drafts, 'draft')} for a person to review: {self.review}")
        if self.patched:
            others = f" and {counted(len(self.patched) - 1, 'other page')}" if len(self.patched) > 1 else ""
            lines.append(f"Patched: {self.patched[0]}{others}")
        return "\n".join(map(visible, lines))


@dataclass(frozen=True)
class AppliedDrafts:
    """The result of `apply_drafts`: the pages that `changed`, and each copy that was `left`, with the cause."""

    changed: tuple[Path, ...]
    left: Mapping[Path, str]
    _left_key: ClassVar[str] = "copy"
    _done: ClassVar[str] = "changed"
    _not_done: ClassVar[str] = "not applied"

    def to_json(self) -> dict[str, object]:
        """The result as `--json` prints it."""
        left = [{self._left_key: str(path), "cause": cause} for path, cause in self.left.items()]
        return {"format": FORMAT, "changed": [str(path) for path in self.changed], "left": left}

    def summary(self) -> str:
        """The result as the command prints it."""
        lines = [
            *(f"{path}: {self._done}" for path in self.changed),
            *(f"{path}: {self._not_done}, because {cause}" for path, cause in self.left.items()),
            f"{counted(len(self.changed), 'page')} {self._done}" + (f"; {len(self.left):,} not" if self.left else ""),
        ]
        return "\n".join(map(visible, lines))


class RestoredPages(AppliedDrafts):
    """The result of `undo_drafts`: the pages that `changed` back, and each page that was `left`, with the cause."""

    _left_key, _done, _not_done = "page", "restored", "not restored"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _short(text: str) -> str:
    half = _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]}...{text[-half:]}"
