"""Where the patched pages and the review go, without loss of anything that a person wrote."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from tellmore.pages import PageFile
from tellmore.pages.finding import PAGE_SUFFIXES, RECORD_NAME, REVIEW_SUFFIX, DraftsRecord, content_digest, place_of
from tellmore.pages.source import PageSource
from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import remove_drafts, write_bytes


@dataclass(frozen=True)
class Output:
    """`copies` is empty where pages change in place. `record` is the file of the `DraftsRecord`."""

    copies: Mapping[PageFile, Path]
    review: Path
    record: Path
    overwrite: bool
    for_rating: bool

    @classmethod
    def plan(
        cls, files: Sequence[PageFile], out: Path, *, in_place: bool, overwrite: bool, for_rating: bool
    ) -> "Output":
        """`out` is a folder, or for a single page it may be the name of the copy."""
        suffixes = PAGE_SUFFIXES | {file.path.suffix.lower() for file in files if file.path.suffix}
        if out.suffix.lower() in suffixes and not out.is_dir():
            if in_place or len(files) > 1:
                raise InputError(f"{out}: with --in-place or several pages, --out must be a folder")
            review = out.with_name(out.stem + REVIEW_SUFFIX)
            output = cls({files[0]: out}, review, out.with_name(f".{out.stem}{RECORD_NAME}"), overwrite, for_rating)
        else:
            copies = {} if in_place else {file: out / file.name for file in files}
            review = _free_review(out, set(copies.values()))
            output = cls(copies, review, out / RECORD_NAME, overwrite, for_rating)
        if any(above.exists() and not above.is_dir() for above in output.review.parents):
            raise InputError(f"{out}: a file is in the way of this folder")
        originals = {file.path.resolve() for file in files}
        for target in output.targets:
            if target.resolve() in originals:
                raise InputError(f"{target} is one of the pages. Give another --out, or --in-place to change the pages")
        output.check_replaceable()
        return output

    @property
    def findings(self) -> Path:
        return self.review.with_suffix(".json")

    @property
    def predictions(self) -> Path:
        return self.review.with_suffix(".jsonl")

    @property
    def targets(self) -> list[Path]:
        return [*self.copies.values(), self.review, self.findings, *([self.predictions] if self.for_rating else [])]

    def check_replaceable(self) -> None:
        """A reviewer may have corrected the drafts in a copy."""
        written = set(DraftsRecord.read(self.record).written)
        for target in self.targets:
            if target.is_dir():
                raise InputError(f"{target} is a folder. Give another --out")
            if target.exists() and not self.overwrite and content_digest(target.read_bytes()) not in written:
                raise InputError(
                    f"{target} was edited, or not written by this command. Give another --out, or --overwrite"
                )

    def write(self, contents: Mapping[Path, bytes], originals: Mapping[PageFile, PageSource]) -> None:
        self.check_replaceable()  # again, as drafting may have taken hours
        folder, earlier = self.record.parent, DraftsRecord.read(self.record)
        names = {file: copy.relative_to(folder).as_posix() for file, copy in self.copies.items()}
        made_from = {name: originals[file].digests for file, name in names.items() if file in originals}
        # Until a copy is replaced it has no entry, so that a kill cannot pair an older copy with a newer page.
        others = {name: versions for name, versions in earlier.pages.items() if name not in made_from}
        mark = DraftsRecord(
            sorted({*earlier.written, *map(content_digest, contents.values())}), others, place_of(folder)
        )
        remove_drafts(*self.targets)
        mark.write(self.record)
        for path, content in contents.items():
            write_bytes(path, content)
        replace(mark, pages=others | made_from).write(self.record)


def _free_review(out: Path, copies: Collection[Path]) -> Path:
    """The review of pages that were changed in place is all that is left of their old alt texts, so it stays."""
    for number in count(1):
        review = out / ("review.html" if number == 1 else f"review-{number}.html")
        while review in copies:
            review = review.with_name(f"_{review.name}")
        if not _changed_in_place(review.with_suffix(".json")):
            break
    return review


def _changed_in_place(findings: Path) -> bool:
    try:
        report = read_json(findings)
        return not set(report["patched"]).isdisjoint(finding["file"] for finding in report["findings"])
    except (InputError, KeyError, TypeError):
        return False
