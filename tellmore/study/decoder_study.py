"""The decoder study, from data to report."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tellmore.backends.endpoint import Endpoint, ModelLike, Served, judge_on_server
from tellmore.decoding.decoders import without_seed
from tellmore.discourse import Linker, SentenceOrder, fit_sentence_order, load_linker
from tellmore.discourse.measures import positions_of, profile
from tellmore.discourse.sentence_order import FEWEST_PARAGRAPHS
from tellmore.grounding.linker_table import DEFAULT_LINKER
from tellmore.grounding.linkers import needs_of
from tellmore.grounding.objects import FoundObjects, ObjectFinder
from tellmore.grounding.pipeline import Grounded, ground
from tellmore.records import Data, DataLike
from tellmore.report import Exhibit, render_study
from tellmore.report.accused import ShownText
from tellmore.report.methods import methods
from tellmore.report.output import CLAIMS, PAPER, PHRASES, PREDICTIONS, REPORT, RESULTS, Output
from tellmore.report.paper import paper_files
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions, revision
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import name_to_load
from tellmore.scoring.catalogue import check_metrics, find_metric
from tellmore.scoring.markup import without_markup
from tellmore.study.data import StudyData
from tellmore.study.frames import system_rows, text_rows
from tellmore.study.reading import from_predictions
from tellmore.study.results import assemble
from tellmore.study.sample_run import prepare_sample
from tellmore.study.systems import as_several, models_of
from tellmore.study.text_scores import TextScoring
from tellmore.study.writing import Decoding, from_models
from tellmore.verification.files import claims_row

if TYPE_CHECKING:
    from pandas import DataFrame

METRICS = ("bleu", "meteor", "rouge_l", "cider", "wmd", "length_ratio", "repeated_sentences")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Study:
    """The result of `study`. `results` is what `results.json` holds, and `report` the path of `report.html`."""

    results: dict[str, Any]
    report: Path
    _texts: Sequence[dict[str, Any]] = field(default=(), repr=False)

    @property
    def by_system(self) -> "DataFrame":
        """A DataFrame with a row for each system: its scores and measures, and the ends of their intervals."""
        from pandas import DataFrame

        return DataFrame(system_rows(self.results)).set_index("system")

    @property
    def by_text(self) -> "DataFrame":
        """A DataFrame with a row for each text: its id, system, scores and counts."""
        from pandas import DataFrame

        return DataFrame(list(self._texts))

    @property
    def methods(self) -> str:
        """A paragraph of methods with the study's settings, and then the signatures of its scores."""
        return methods(self.results, str)


@remembered_revisions()
def study(
    data: DataLike | None = None,
    *,
    model: Any = None,
    processor: Any = None,
    endpoint: str | Endpoint | None = None,
    predictions: Any = None,
    out: str | Path = "tellmore-study",
    data_dir: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    decoding: Decoding | None = None,
    metrics: Sequence[str] = METRICS,
    tokenizer: str = "ptb",
    word_vectors: str | Path | None = None,
    plain: bool = False,
    linker: str = DEFAULT_LINKER,
    verify: bool = False,
    judge: ModelLike | None = None,
    judge_endpoint: str | Endpoint | None = None,
    synonyms: str | Path | None = None,
    embedding_model: str | None = None,
    detector: str | None = None,
    objects: str | Path | None = None,
    vocabulary: str | Path | Sequence[str] | None = None,
    min_object_score: float | None = None,
    order_corpus: Any = None,
    examples: int = 12,
    device: str | None = None,
) -> Study | None:
    """Compares models, prompts and decoders, or the systems of predictions files, by their scores and their discourse.

    Writes `predictions.jsonl`, `phrases.jsonl`, `results.json`, `report.html` and `paper/` into `out`, and with
    `verify` `claims.jsonl`. Called again, it reuses the texts that were made with the same settings. Under a launcher
    the processes share the images and the texts. The first scores them, and the others return None.

    Args:
        data: Examples, as `read_examples` takes them. Without data or predictions, the built-in synthetic sample.
        model: A checkpoint, a Hub name, a loaded model with its `processor`, or a list of models, in which a loaded
            one is a pair. Without one, a small model is trained for the sample, and other data gets SmolVLM-256M.
        endpoint: An OpenAI-compatible server, whose models those then are. With `predictions`, it is the judge's.
        predictions: A file or DataFrame of texts to study in place of a model's, or a list of them. As a `Data`, one
            can name its columns.
        tokenizer, word_vectors, synonyms: For the text metrics, as `Scorer` takes them.
        plain: Whether to remove Markdown, reasoning blocks and special tokens from the texts before judging them.
        verify: Whether to check each claim against its image, as `verify` does. The linker is then `open`.
        judge: The chat model that `verify`, the metric `faithfulness` and the decoder `vf` ask.
        judge_endpoint: The judge's server. Without it, the judge runs here.
        detector: Finds objects where the data has none; `"none"` does without. By default the checkpoint's own
            detector, or DETR.
        objects: A file or folder of objects, as `read_objects` takes it, in place of the data's and the detector's.
        vocabulary: Labels, or a file with one a line: what a zero-shot detector looks for, or what the source of
            the given objects could have found.
        min_object_score: Objects below it count as absent. By default 0.4, or a zero-shot detector's usual threshold.
        order_corpus: People's paragraphs to fit the score for sentence order on, as `fit_sentence_order` takes them.
            By default the references of the data's train split.
        examples: How many images the report shows.
    """
    files = [Data.of(file) for file in as_several(predictions) if file is not None]
    is_judged = verify or any("judge" in find_metric(name).options for name in check_metrics(metrics, ()))
    if files and judge_endpoint is None and is_judged:
        endpoint, judge_endpoint = None, endpoint
    models, judge = models_of(model, processor, endpoint), judge_on_server(judge, judge_endpoint, endpoint)
    scoring = TextScoring(metrics, tokenizer, word_vectors, plain, synonyms, judge, objects)
    guided = [run.decoder.name for run in (decoding or Decoding()).runs() if run.decoder.chooses]
    if judge is not None and not (is_judged or guided):
        raise InputError("--judge needs --verify, faithfulness among --metrics, or the decoder vf")
    if verify and linker not in (DEFAULT_LINKER, "open"):
        raise InputError(f"--verify uses the open linker, and not {linker}")
    linker = "open" if verify else linker
    chosen_linker = load_linker(linker, embedding_model, device, detector)
    _check_request(data, models, files, data_dir, decoding)
    source = None if data is None else Data.of(data, data_dir)
    output = Output(
        out,
        source.path if source else None,
        *(file.path for file in files),
        names=(PREDICTIONS, PHRASES, *([CLAIMS] if verify else []), RESULTS, REPORT),
    )
    finder = ObjectFinder.for_linker(
        linker, file=objects, detector=detector, labels=vocabulary, min_score=min_object_score
    )
    if embedding_model is not None:
        revision(name_to_load(embedding_model))  # a misspelt name should fail now, and not after the texts are written
    guide = None
    if verify or (guided and judge is not None):
        from tellmore.verification import Verifier

        scoring.judge = verifier = Verifier(judge, detector if linker == "open" else None, device)
        guide = None if judge is None and not (verify and detector) else verifier
    if verify:
        chosen_linker = verifier
    elif "image" in needs_of(chosen_linker):
        chosen_linker.record()  # checks the detector
    order = None if order_corpus is None else fit_sentence_order(order_corpus)

    with output.claimed(), on_device(device):
        if files:
            studied = from_predictions(files, source, split, limit, finder)
        else:
            if source is None:
                sample, models = prepare_sample(Path(out), output.work, models, device)
                source = Data(sample)
            studied = from_models(
                models, source, split, limit, decoding or Decoding(), finder, output.work, judged=True, verifier=guide
            )
        if guided and is_judged:
            studied.notes.append(f"The verifier chose the texts of {guided[0]}, so its own measures flatter them.")
        if is_first_process():
            output.write_predictions(studied.predictions)
        sources = studied.sources or []
        if not sources and "objects" in needs_of(chosen_linker):  # here, so that all processes share the detection
            sources = finder.find(studied.examples, studied.pictures, studied.settings.get("model"))
        if verify and not (studied.pictures and studied.pictures[0].path == studied.pictures[0].example.image):
            raise InputError("--verify needs the images, and no row has one that can be read")
        if not (is_first_process() or "image" in needs_of(chosen_linker)):
            return None
        runs_of = _runs_by_system(studied.texts)
        systems, references = _ground(studied, runs_of, chosen_linker, sources, plain and not verify)
        if not is_first_process():
            return None
        if verify:
            studied.notes.extend(verifier.notes)
            studied.settings.update(verifier.report_use())
        if order is None and len(studied.paragraphs) >= FEWEST_PARAGRAPHS:
            order = SentenceOrder(studied.paragraphs)
        return _report(studied, scoring, chosen_linker, systems, references, order, examples, output)


def _check_request(
    data: object, models: Sequence[ModelLike], files: Sequence[Data], data_dir: object, decoding: Decoding | None
) -> None:
    if files and models:
        raise InputError(
            f"give --{'endpoint' if isinstance(models[0], Served) else 'model'} or --predictions, not both"
        )
    if files and decoding not in (None, Decoding()):
        raise InputError("--decoders, --seeds and the other settings for writing need a model, not --predictions")
    if data is None and data_dir is not None:
        raise InputError("--data-dir needs --data")
    if decoding is not None:
        decoding.runs()


def _report(
    studied: StudyData,
    scoring: TextScoring,
    linker: Linker,
    systems: dict[str, Grounded],
    references: Grounded,
    order: SentenceOrder | None,
    examples: int,
    output: Output,
) -> Study:
    runs_of = _runs_by_system(studied.texts)
    runs = {name: {run: [row.text for row in studied.texts[run]] for run in own} for name, own in runs_of.items()}
    scored = scoring.score(studied.examples, runs, studied.read_contexts)
    positions = positions_of(references.linked, *(texts.linked for texts in systems.values()))
    people = profile(references.linked, positions)
    profiles = {name: profile(texts.linked, positions) for name, texts in systems.items()}
    results = assemble(studied, runs_of, scored, systems, references, people, profiles, linker.record(), order)
    shown = list(_shown_texts(studied, runs_of, systems, references))
    output.write_lines(PHRASES, map(phrases_row, shown))
    if "verdict_comparisons" in results:
        output.write_lines(
            CLAIMS, (claims_row(text.id, text.system, text.text) for text in shown if text.text.claims is not None)
        )
    output.write_results(results)

    if not examples:  # the report then embeds no image, whose licence might forbid passing it on
        shown = [replace(text, image=None) for text in shown]
    heatmaps = {name: own.heatmaps for name, own in profiles.items()}
    page = render_study(
        results, people.heatmaps, heatmaps, _exhibits(studied, runs_of, systems, references, examples), shown
    )
    output.write_folder(PAPER, paper_files(results, people.heatmaps, heatmaps))
    return Study(results, output.write_report(page), list(text_rows(studied.texts, scored["runs"], shown)))


def _ground(
    studied: StudyData, runs_of: dict[str, list[str]], linker: Linker, sources: Sequence[FoundObjects], plain: bool
) -> tuple[dict[str, Grounded], Grounded]:
    """Links all texts at once, and returns those of each system and the references."""
    _log.info("Linking noun phrases to objects")
    runs = [studied.texts[run] for own in runs_of.values() for run in own]
    texts = [[*(run[row].text for run in runs), *example.references] for row, example in enumerate(studied.examples)]
    if plain:
        texts = [[without_markup(text).text for text in row] for row in texts]
    grounded = ground(studied.examples, texts, linker, sources, studied.pictures, chance=True)
    bounds = pairwise(accumulate(map(len, runs_of.values()), initial=0))
    systems = {name: grounded.part(*bound) for name, bound in zip(runs_of, bounds, strict=True)}
    return systems, grounded.part(len(runs), None)


def _shown_texts(
    studied: StudyData, runs_of: dict[str, list[str]], systems: dict[str, Grounded], references: Grounded
) -> Iterator[ShownText]:
    """Each run's texts in the order of `predictions.jsonl`, and then the references."""
    images = {picture.example.id: picture.example.image for picture in studied.pictures}
    for name, runs in runs_of.items():
        for place, run in enumerate(runs):
            for example, texts in zip(studied.examples, systems[name].linked, strict=True):
                yield ShownText(example.id, run, images.get(example.id), texts[place])
    people = "references" if "references" not in studied.texts else "the references"
    for example, texts in zip(studied.examples, references.linked, strict=True):
        yield from (ShownText(example.id, people, images.get(example.id), text) for text in texts)


def phrases_row(shown: ShownText) -> dict[str, Any]:
    """One line of `phrases.jsonl`. It holds the text, since the offsets of a reference would be of no use without."""
    row = shown.text.to_json()
    for phrase in row["phrases"]:
        phrase["labels"] = [(shown.text.objects or ())[index].label for index in phrase.pop("objects")]
        phrase["status"] = None if shown.text.objects is None else phrase["status"]
    return {"format": 1, "id": shown.id, "system": shown.system, "text": shown.text.text.string, **row}


def _runs_by_system(names: Iterable[str]) -> dict[str, list[str]]:
    """`n50@0` and `n50@1` are two runs of `n50`. A lone `x@1`, or one beside a plain `x`, is a system of its own."""
    names = list(names)
    runs: dict[str, list[str]] = {}
    for name in names:
        base = without_seed(name)
        seeded = base not in names and sum(without_seed(other) == base for other in names) > 1
        runs.setdefault(base if seeded else name, []).append(name)
    return runs


def _exhibits(
    studied: StudyData, runs_of: dict[str, list[str]], systems: dict[str, Grounded], references: Grounded, count: int
) -> list[Exhibit]:
    """Evenly spaced through the data and not picked for their texts. Those with an image come first."""
    images = {picture.example.id: picture.path for picture in studied.pictures}
    places = [place for place, example in enumerate(studied.examples) if example.id in images]
    places = places or list(range(len(studied.examples)))
    count = min(count, len(places))
    places, first = [places[step * len(places) // count] for step in range(count)], next(iter(studied.texts.values()))
    attention = {}
    if studied.attention and places:
        found = studied.attention([studied.pictures[at] for at in places], [first[at].text.string for at in places])
        attention = dict(zip(places, found, strict=True))
    return [
        Exhibit(
            id=studied.examples[place].id,
            image=images.get(studied.examples[place].id),
            references=references.linked[place],
            texts={name: texts.linked[place][0] for name, texts in systems.items()},
            cut_off=frozenset(name for name, runs in runs_of.items() if studied.texts[runs[0]][place].cut_off),
            context=studied.examples[place].context if studied.read_contexts else None,
            attention=attention.get(place),
        )
        for place in places
    ]
