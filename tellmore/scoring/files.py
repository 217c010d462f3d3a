"""Scoring files of predictions: what `tellmore score` does."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from math import isnan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tellmore.records.data import Columns
from tellmore.records.files.text_files import write_json_lines
from tellmore.records.folders import check_text_files
from tellmore.records.joined import read_joined, read_reference_files
from tellmore.records.objects import with_true_labels
from tellmore.records.types import Example
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import user_path
from tellmore.scoring.catalogue import DEFAULT_METRICS, ROW_INPUTS, check_metrics, needs_of
from tellmore.scoring.cider import DocumentFrequencies
from tellmore.scoring.notes import log_notes
from tellmore.scoring.scorer import scorer_for
from tellmore.scoring.scores import Scores
from tellmore.scoring.significance import Comparison, compare, intervals, rows_needed
from tellmore.scoring.texts import is_data_frame

_Paths = str | Path | Iterable[str | Path]
_DataFrame = Any  # pandas is never imported
_ADVICE = {
    "references": "Give --references FILE or --reference-column NAME",
    "contexts": "Name its column with --context-column",
    "images": "Add a column 'image' with its path, or see --image-column",
    "objects": "Add a list of objects, each with a 'label' and a 'box'",
    "labels": "Add a list of the kinds that are in the image, or give COCO's instances as --objects",
}


@dataclass(frozen=True)
class FileScores:
    """The result of `score_files`: each system's scores and intervals, and the tests between systems.

    `ids` give the order of every system's `rows`.
    """

    ids: list[str]
    systems: dict[str, Scores]
    intervals: dict[str, dict[str, tuple[float, float]]]
    comparisons: list[Comparison]
    seed: int

    @property
    def signatures(self) -> dict[str, str]:
        """The signature of each score, which all systems share."""
        return next(iter(self.systems.values())).signatures

    @property
    def _too_few(self) -> str | None:
        """A note that there are too few rows for any test to pass, or None."""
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
        """The object that `tellmore score --json` prints."""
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
                values = {key: None if isnan(rows[row]) else float(rows[row]) for key, rows in scores.rows.items()}
                yield {
                    "id": identity,
                    "system": name,
                    **values,
                    **{key: rows[row] for key, rows in scores.details.items()},
                }


def score_files(
    predictions: _Paths | _DataFrame,
    references: _Paths | _DataFrame = (),
    *,
    metrics: Iterable[str] = DEFAULT_METRICS,
    tokenizer: str = "ptb",
    columns: Columns | None = None,
    image_dir: str | Path | None = None,
    document_frequencies: str | Path | None = None,
    per_row: str | Path | None = None,
    seed: int = 0,
    objects: str | Path | None = None,
    **options: Any,
) -> FileScores:
    """Scores every system in the files, with intervals and paired tests. `options` are those of `Scorer`.

    A DataFrame may stand in for either kind of file. Without `references`, the predictions' rows must carry their own.
    `document_frequencies` is a larger file of references, for CIDEr's weights.
    `per_row` is a JSON Lines file to write, with the scores of each row.
    `objects`, such as COCO's instances, give CHAIR its true labels, together with the references.
    """
    metrics, columns = check_metrics(metrics), columns or Columns()
    with TemporaryDirectory() as scratch:
        files, sources = (
            as_files(predictions, Path(scratch, "predictions")),
            as_files(references, Path(scratch, "references")),
        )
        if not files:
            raise InputError("no file of predictions is given")
        others = [path for path in (document_frequencies, objects, options.get("synonyms")) if path]
        if per_row:
            _check_output(per_row, [*files, *sources, *others])
        image_dir = image_dir or (Path.cwd() if is_data_frame(predictions) else None)
        joined = read_joined(files, sources, columns, Path(image_dir) if image_dir else None)
    examples = with_true_labels(joined.examples, objects) if objects else joined.examples
    _check_inputs(examples, metrics)
    frequencies = None
    if document_frequencies:
        frequencies = _frequencies(Path(document_frequencies), columns, tokenizer)
    scorer = scorer_for(examples, metrics, tokenizer, document_frequencies=frequencies, **options)
    systems = {}
    with progress("Scoring systems", len(joined.systems)) as advance:
        for name, texts in joined.systems.items():
            systems[name] = scorer.score(texts)
            advance(1)
    log_notes({name: scores.notes for name, scores in systems.items()})
    bounds = {name: intervals(scores, seed) for name, scores in systems.items()}
    result = FileScores([example.id for example in examples], systems, bounds, compare(systems, seed), seed)
    if per_row:
        write_json_lines(user_path(per_row), result._rows())
    return result


def _frequencies(path: Path, columns: Columns, tokenizer: str) -> DocumentFrequencies:
    try:
        corpus = read_reference_files([path], columns)
    except InputError:  # the columns were named for the scored files, and this one may have the usual names
        corpus = read_reference_files([path], Columns())
    return DocumentFrequencies([row.references for row in corpus.values() if row.references], tokenizer)


def as_files(given: Any, spare: Path) -> list[Path]:
    """A DataFrame is saved beside `spare`, so that its columns are recognised as a file's are. A named index is one."""
    if is_data_frame(given):
        path = spare.with_suffix(".DataFrame.jsonl")
        frame = given.reset_index(
            drop=not any(given.index.names) or not set(given.index.names).isdisjoint(given.columns)
        )
        frame.to_json(path, orient="records", lines=True, default_handler=str)
        return [path]
    return [Path(given)] if isinstance(given, str | Path) else [Path(path) for path in given]


def _check_output(path: str | Path, inputs: Iterable[str | Path]) -> None:
    if user_path(path).resolve() in {user_path(other).resolve() for other in inputs}:
        raise InputError(f"{path}: the scores of the rows would replace this input. Choose another file")
    if user_path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file for the scores of the rows")


def _check_inputs(examples: Sequence[Example], metrics: Sequence[str]) -> None:
    """Checks that the rows have what the metrics need. Unlike `Scorer`, this can name the file, line and option."""
    for need in filter(needs_of(metrics).__contains__, ROW_INPUTS):
        field, absent = ROW_INPUTS[need], () if need == "references" else None
        if not (lacking := [example for example in examples if getattr(example, field) == absent]):
            continue
        if len(lacking) == len(examples):
            raise InputError(f"{lacking[0].origin}: {field!r} is empty or missing in every row. {_ADVICE[need]}")
        if need == "references":
            check_text_files(lacking)
        ids = some_of(example.id for example in lacking)
        raise InputError(f"{lacking[0].origin}: {field!r} is empty or missing for the ids {ids}")
