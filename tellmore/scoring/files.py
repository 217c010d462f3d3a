"""Scoring files of predictions: what `tellmore score` does."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tellmore.records.data import Columns
from tellmore.records.files.text_files import write_json_lines
from tellmore.records.folders import check_text_files
from tellmore.records.joined import read_joined, read_reference_files
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import user_path
from tellmore.scoring.cider import DocumentFrequencies
from tellmore.scoring.scorer import DEFAULT_METRICS, WITHOUT_REFERENCES, Scorer, check_metrics
from tellmore.scoring.scores import Scores
from tellmore.scoring.significance import Comparison, compare, intervals, rows_needed

_log = logging.getLogger(__name__)
_Paths = str | Path | Iterable[str | Path]


@dataclass(frozen=True)
class FileScores:
    """`ids` give the order of every system's `rows`."""

    ids: list[str]
    systems: dict[str, Scores]
    intervals: dict[str, dict[str, tuple[float, float]]]
    comparisons: list[Comparison]
    seed: int

    @property
    def signatures(self) -> dict[str, str]:
        return next(iter(self.systems.values())).signatures

    @property
    def _too_few(self) -> str | None:
        """Why no test can pass, if that is so."""
        pairs = len(self.comparisons) // len(self.signatures)
        if any(pair.significant for pair in self.comparisons):
            return None
        if not (needed := rows_needed(rows := len(self.ids), [False] * pairs)):
            return None
        return (
            f"{rows} {'row is' if rows == 1 else 'rows are'} too few for any test to reach significance: "
            f"{len(self.systems)} systems need at least {needed}."
        )

    def to_json(self) -> dict[str, Any]:
        systems = {
            name: {"scores": scores.corpus, "intervals": self.intervals[name], "notes": scores.notes}
            for name, scores in self.systems.items()
        }
        comparisons = [asdict(comparison) for comparison in self.comparisons]
        return {
            "format": 1,
            "signatures": self.signatures,
            "rows": len(self.ids),
            "seed": self.seed,
            "systems": systems,
            "comparisons": comparisons,
            "notes": [self._too_few] if self._too_few else [],
        }

    def _rows(self) -> Iterator[dict[str, object]]:
        for name, scores in self.systems.items():
            for row, identity in enumerate(self.ids):
                yield {"id": identity, "system": name, **{key: float(rows[row]) for key, rows in scores.rows.items()}}


def score_files(
    predictions: _Paths,
    references: _Paths = (),
    *,
    metrics: Iterable[str] = DEFAULT_METRICS,
    tokenizer: str = "ptb",
    columns: Columns | None = None,
    image_dir: str | Path | None = None,
    document_frequencies: str | Path | None = None,
    per_row: str | Path | None = None,
    seed: int = 0,
    **options: Any,
) -> FileScores:
    """Scores every system in the files, with intervals and paired tests. `options` are those of `Scorer`.

    Without `references`, the predictions' rows must carry their own. `document_frequencies` is a larger file of
    references, for CIDEr's weights. `per_row` is a JSON Lines file to write, with the scores of each row.
    """
    metrics, columns = check_metrics(metrics), columns or Columns()
    if not (files := _paths(predictions)):
        raise InputError("no file of predictions is given")
    sources = _paths(references)
    inputs = [*files, *sources, *_paths(document_frequencies or ())]
    if per_row and user_path(per_row).resolve() in {user_path(path).resolve() for path in inputs}:
        raise InputError(f"{per_row}: the scores of the rows would replace this input. Choose another file")
    if per_row and user_path(per_row).is_dir():
        raise InputError(f"{per_row} is a folder. Name a file for the scores of the rows")
    joined = read_joined(files, sources, columns, Path(image_dir) if image_dir else None)
    examples = joined.examples
    _check_inputs(examples, metrics)
    frequencies = None
    if document_frequencies:
        frequencies = _frequencies(Path(document_frequencies), columns, tokenizer)
    ids = [example.id for example in examples]
    scorer = Scorer(
        [example.references for example in examples],
        metrics,
        tokenizer,
        ids,
        contexts=[example.context for example in examples],
        images=[example.image for example in examples],
        document_frequencies=frequencies,
        **options,
    )
    systems = {}
    with progress("Scoring systems", len(joined.systems)) as advance:
        for name, texts in joined.systems.items():
            systems[name] = scorer.score(texts)
            advance(1)
    for note in dict.fromkeys(note for scores in systems.values() for note in scores.notes):
        about = [name for name, scores in systems.items() if note in scores.notes]
        _log.warning("%s%s", "" if len(about) == len(systems) else f"{some_of(about)}: ", note)
    bounds = {name: intervals(scores, seed) for name, scores in systems.items()}
    result = FileScores(ids, systems, bounds, compare(systems, seed), seed)
    if per_row:
        write_json_lines(user_path(per_row), result._rows())
    return result


def _frequencies(path: Path, columns: Columns, tokenizer: str) -> DocumentFrequencies:
    try:
        corpus = read_reference_files([path], columns)
    except InputError:  # the columns were named for the scored files, and this one may have the usual names
        corpus = read_reference_files([path], Columns())
    return DocumentFrequencies([row.references for row in corpus.values() if row.references], tokenizer)


def _paths(paths: _Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]


def _check_inputs(examples: Sequence[Example], metrics: Sequence[str]) -> None:
    """`Scorer` checks the same, but knows neither the file and line nor the options that would help."""
    needs = (
        ("references", set(metrics) - WITHOUT_REFERENCES, "Give --references FILE or --reference-column NAME"),
        ("context", {"copied"} & set(metrics), "Name its column with --context-column"),
        (
            "image",
            {"clip_score", "ref_clip_score"} & set(metrics),
            "Add a column 'image' with its path, or see --image-column",
        ),
    )
    for field, needing, advice in needs:
        if needing and (lacking := [example for example in examples if getattr(example, field) in (None, ())]):
            if len(lacking) == len(examples):
                raise InputError(f"{lacking[0].origin}: {field!r} is empty or missing in every row. {advice}")
            if field == "references":
                check_text_files(lacking)
            raise InputError(
                f"{lacking[0].origin}: {field!r} is empty or missing for the ids {some_of(row.id for row in lacking)}"
            )
