"""The stage that makes predictions: a model writes about a split's images with each decoder."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.backends import Capability
from tellmore.decoding import DEFAULT_MODEL, PAPER_DECODERS, generate_texts, load_model, plan_runs
from tellmore.decoding.decoders import DecoderRun
from tellmore.discourse.order_corpus import training_paragraphs
from tellmore.features import check_images, require_inputs
from tellmore.grounding.objects import FoundObjects, ObjectFinder, guides
from tellmore.records import Data, DataLike, Prediction
from tellmore.report.output import PREDICTIONS, Output
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import user_path
from tellmore.study.data import StudyData, check_references, with_region_labels
from tellmore.study.selection import read_selection, typical_sentences

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """The settings for generating texts: decoders, seeds, prompt and limits.

    Args:
        decoders: Names such as `g`, `b5` and `n90`.
        seeds: Each sampling decoder runs once for each.
        prompt: What a pretrained model is asked.
        sentences: How many a chat model must write, or 0 for any number. By default, as many as a typical reference.
        max_new_tokens: Where a text is cut off.
        precision: `auto`, `fp32`, `bf16` or `int8`.
        batch_size: Images decoded at once.
    """

    decoders: Sequence[str] = PAPER_DECODERS
    seeds: Sequence[int] = (0,)
    prompt: str | None = None
    sentences: int | None = None
    max_new_tokens: int | None = None
    precision: str = "auto"
    batch_size: int | None = None

    def runs(self) -> list[DecoderRun]:
        return plan_runs(self.decoders, self.seeds)


@remembered_revisions()
def generate(
    data: DataLike,
    out: str | Path,
    *,
    model: str | Path | None = None,
    data_dir: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    decoding: Decoding | None = None,
    device: str | None = None,
) -> Path:
    """Writes `out/predictions.jsonl` and returns its path. A study with these settings and `out` reuses the texts.

    Under a launcher the processes share the work, and the first writes the file.
    """
    data = Data.of(data)
    output, decoding, finder = Output(out, data.path), decoding or Decoding(), ObjectFinder()
    with output.claimed(), on_device(device):
        studied = from_model(model, Data.of(data, data_dir), split, limit, decoding, finder, output.work, judged=False)
        return output.write_predictions(studied.predictions) if is_first_process() else output.folder / PREDICTIONS


def from_model(
    model: str | Path | None,
    data: Data,
    split: str | None,
    limit: int | None,
    decoding: Decoding,
    finder: ObjectFinder,
    work: Path,
    *,
    judged: bool,
) -> StudyData:
    runs = decoding.runs()
    chosen = read_selection(data, split, limit, model, learns_order=judged)
    if len(chosen.examples) < len(chosen.everything):
        _log.info("The %s split has %d of the %d rows", chosen.split, len(chosen.examples), len(chosen.everything))
    inputs, skipped = require_inputs(chosen.examples, limit)
    examples, pictures = [picture.example for picture in inputs], inputs
    steered = any(run.decoder.needs_objects for run in runs)
    if (regions := examples[0].regions) and (judged or steered):  # images are then only shown and searched for objects
        examples = with_region_labels(examples, finder)
        pictures = check_images([example for example in examples if example.image and example.image.is_file()])[0]
    if judged:
        check_references(examples)

    loaded = load_model(
        model or DEFAULT_MODEL,
        prompt=decoding.prompt,
        sentences=typical_sentences(chosen.examples) if decoding.sentences is None else decoding.sentences,
        max_new_tokens=decoding.max_new_tokens,
        precision=decoding.precision,
        keep_encodings=True,
    )
    backend = loaded.backend
    loaded.check_decoders(run.decoder for run in runs)
    if decoding.sentences and not loaded.record.get("sentences"):
        raise InputError(f"{loaded.name}: only a chat model can be asked for a number of sentences")
    if regions and not backend.can(Capability.REGIONS):
        raise InputError(
            f"{loaded.name} reads images, not {regions.file.path}. Give --model a checkpoint trained on such regions"
        )
    sources = objects = None
    if steered:
        sources = finder.find(examples, pictures, loaded.record)
        objects, runs = guides(sources, inputs), _with_threshold(runs, sources)
    predictions = generate_texts(loaded, inputs, runs, work, decoding.batch_size, objects)

    texts: dict[str, list[Prediction]] = defaultdict(list)
    for prediction in predictions:
        texts[prediction.system].append(prediction)
    settings = {
        **data.record(),
        "data_dir": data.data_dir and str(data.data_dir),
        "split": chosen.split,
        "limit": limit,
        "model": {"name": _as_spelt(loaded.name, str(model)), **loaded.record},
        "device": backend.device,
        "batch_size": decoding.batch_size or backend.batch_size,
        "decoders": {
            run.decoder.name: {"description": run.decoder.description, **run.decoder.settings, **run.decoder.steering}
            for run in runs
        },
        "seeds": list(dict.fromkeys(decoding.seeds)),
    }
    return StudyData(
        examples=examples,
        texts=dict(texts),
        pictures=pictures,
        skipped=skipped,
        rows=len(inputs) + len(skipped),
        settings=settings,
        notes=[*chosen.notes, *backend.notes],
        paragraphs=training_paragraphs(chosen.everything, examples),
        read_contexts=backend.can(Capability.CONTEXTS),
        attention=backend.attention if backend.can(Capability.ATTENTION_MAPS) else None,
        sources=sources,
    )


def _as_spelt(name: str, given: str) -> str:
    """Results are passed on, so they name no home folder that the user did not write out."""
    return str(given / Path(name).relative_to(user_path(given))) if given.startswith("~") else name


def _with_threshold(runs: Sequence[DecoderRun], sources: Sequence[FoundObjects]) -> list[DecoderRun]:
    """Gives the study's threshold for objects to the decoders that have one, so that they aim at what judges them."""
    least = {"min_score": min(source.min_score for source in sources)}
    return [
        replace(run, decoder=replace(run.decoder, steering={**run.decoder.steering, **least}))
        if run.decoder.needs_objects and "min_score" in run.decoder.steering
        else run
        for run in runs
    ]
