"""The stage that makes predictions: a model writes about a split's images with each decoder."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tellmore.backends import Capability
from tellmore.backends.endpoint import Endpoint, ModelLike
from tellmore.backends.interface import DecoderRefused, LoadedModel, Objects
from tellmore.backends.models import check_model
from tellmore.decoding import DEFAULT_MODEL, PAPER_DECODERS, generate_texts, load_model, plan_runs
from tellmore.decoding.decoders import Decoder, DecoderRun
from tellmore.features import Picture, check_images, require_inputs
from tellmore.grounding.objects import FoundObjects, ObjectFinder, guides
from tellmore.records import Data, DataLike, Prediction
from tellmore.records.held_out import record_of
from tellmore.report.output import PREDICTIONS, Output
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import user_path
from tellmore.study.data import StudyData, check_references, with_region_labels
from tellmore.study.selection import Selection, read_selection, typical_sentences
from tellmore.study.systems import as_several, models_of, name_of, short_names

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Decoding:
    """The settings for generating texts: decoders, seeds, prompt and limits.

    Args:
        decoders: Names such as `g`, `b5`, `st70+n90` and `warm=st70+n90`. By default, those of the paper's that the
            model can run.
        seeds: Each sampling decoder runs once for each.
        prompt: What a pretrained model is asked, or a list of prompts to compare.
        sentences: How many a chat model must write, or 0 for any number. By default, as many as a typical reference.
        max_new_tokens: Where a text is cut off.
        precision: `auto`, `fp32`, `bf16` or `int8`.
        batch_size: Images decoded at once.
        max_image_size: The longest side, in pixels, to which a pretrained or served model's images are shrunk.
    """

    decoders: Sequence[str] = PAPER_DECODERS
    seeds: Sequence[int] = (0,)
    prompt: str | Sequence[str] | None = None
    sentences: int | None = None
    max_new_tokens: int | None = None
    precision: str = "auto"
    batch_size: int | None = None
    max_image_size: int | None = None

    def runs(self) -> list[DecoderRun]:
        return plan_runs(self.decoders, self.seeds)


@remembered_revisions()
def generate(
    data: DataLike,
    out: str | Path,
    *,
    model: Any = None,
    processor: Any = None,
    endpoint: str | Endpoint | None = None,
    data_dir: str | Path | None = None,
    split: str | None = None,
    limit: int | None = None,
    decoding: Decoding | None = None,
    device: str | None = None,
) -> Path:
    """Writes `out/predictions.jsonl` and returns its path. A study with these settings and `out` reuses the texts.

    `model`, `processor` and `endpoint` are as for `study`. Under a launcher the processes share the work, and the first
    writes the file.
    """
    data, models = Data.of(data), models_of(model, processor, endpoint)
    output, decoding, finder = Output(out, data.path), decoding or Decoding(), ObjectFinder()
    with output.claimed(), on_device(device):
        studied = from_models(
            models, Data.of(data, data_dir), split, limit, decoding, finder, output.work, judged=False
        )
        return output.write_predictions(studied.predictions) if is_first_process() else output.folder / PREDICTIONS


def from_models(
    models: Sequence[ModelLike],
    data: Data,
    split: str | None,
    limit: int | None,
    decoding: Decoding,
    finder: ObjectFinder,
    work: Path,
    *,
    judged: bool,
    verifier: Any = None,
) -> StudyData:
    """Every model writes with every prompt and decoder. One model is in memory at a time.

    A decoder that a verifier guides uses this `verifier`, or else the usual one.
    """
    models = models or [DEFAULT_MODEL]
    runs = [replace(run, decoder=replace(run.decoder, verifier=verifier)) for run in decoding.runs()]
    prompts = as_several(decoding.prompt) or [None]
    for model in models[1:]:  # a misspelt name should fail now, and not after the first model has written
        check_model(model)
    chosen = _selection(models, data, split, limit, learns_order=judged)
    inputs, skipped = require_inputs(chosen.examples, limit)
    examples, pictures = [picture.example for picture in inputs], inputs
    steered = any(run.decoder.needs_objects for run in runs)
    if examples[0].regions and (judged or steered):  # images are then only shown and searched for objects
        examples = with_region_labels(examples, finder)
        pictures = check_images([example for example in examples if example.image and example.image.is_file()])[0]
    paragraphs = []
    if judged:
        from tellmore.discourse.order_corpus import training_paragraphs  # writing alone needs no SciPy

        check_references(examples)
        paragraphs = training_paragraphs(chosen.everything, examples)

    settings = {
        **data.record(),
        "data_dir": data.data_dir and str(data.data_dir),
        "split": chosen.split,
        "limit": limit,
    }
    notes = list(chosen.notes)
    studied = StudyData(examples, {}, pictures, skipped, len(inputs) + len(skipped), settings, notes, paragraphs)
    sentences = typical_sentences(chosen.examples) if decoding.sentences is None else decoding.sentences
    records, decoders, systems, objects = {}, {}, {}, None
    for model, label in zip(models, short_names([*map(name_of, models)]), strict=True):
        loaded = _load(model, decoding, prompts[0], sentences, inputs[0])
        backend, alone = loaded.backend, len(models) == 1
        if decoding.decoders is not PAPER_DECODERS:
            loaded.check_decoders(run.decoder for run in runs)
        if steered and objects is None:
            sources = finder.find(examples, pictures, loaded.record if alone else None)
            studied, objects = replace(studied, sources=sources), guides(sources, inputs)
            runs = _with_threshold(runs, sources)
        for number, prompt in enumerate(prompts, 1):
            asked = replace(loaded, record=loaded.record | {"prompt": prompt}) if number > 1 else loaded
            prefix = f"{label}/" * (not alone) + f"p{number}/" * (len(prompts) > 1)
            for run, texts in _write(asked, inputs, runs, work, decoding, objects):
                studied.texts[prefix + run.system] = [replace(row, system=prefix + run.system) for row in texts]
                decoders[run.decoder.name] = _about_decoder(run.decoder, loaded)
                about = {"model": label, "prompt": asked.record.get("prompt"), "decoder": run.decoder.name}
                systems[prefix + run.decoder.name] = about
        records[label] = {"name": _as_spelt(loaded.name, name_of(model)), **loaded.record}
        notes += [*backend.notes, *_left_out(loaded, runs)]
        settings |= {"device": backend.device, "batch_size": decoding.batch_size or backend.batch_size}
        studied = replace(
            studied,
            read_contexts=studied.read_contexts or backend.can(Capability.CONTEXTS),
            attention=backend.attention if alone and backend.can(Capability.ATTENTION_MAPS) else None,
        )
        del loaded, asked, backend
    settings |= {"models": records} if len(models) > 1 else {"model": records[label]}
    settings |= {"decoders": decoders, "seeds": list(dict.fromkeys(decoding.seeds))}
    if len(prompts) > 1:
        settings["prompts"] = {f"p{number}": prompt for number, prompt in enumerate(prompts, 1)}
        for record in records.values():
            del record["prompt"]
    if len(models) * len(prompts) > 1:
        settings["systems"] = systems
    return replace(studied, notes=list(dict.fromkeys(notes)))


def _selection(
    models: Sequence[ModelLike], data: Data, split: str | None, limit: int | None, *, learns_order: bool
) -> Selection:
    """Where the data has no splits, a checkpoint brings those that its training drew. Several must agree."""
    named = [model for model in models if isinstance(model, str | Path)]
    trained = named if len(named) == 1 else [model for model in named if record_of(model)]
    first, others = next(iter(trained), None), trained[1:]
    chosen = read_selection(data, split, limit, first, learns_order=learns_order)
    for other in others:
        theirs = read_selection(data, split, limit, other, learns_order=learns_order)
        if [row.id for row in theirs.examples] != [row.id for row in chosen.examples]:
            raise InputError(
                f"{first} and {other} held out different rows of {data}. Give data that has its own splits"
            )
    if len(chosen.examples) < len(chosen.everything):
        _log.info("The %s split has %d of the %d rows", chosen.split, len(chosen.examples), len(chosen.everything))
    return chosen


def _load(model: ModelLike, decoding: Decoding, prompt: str | None, sentences: int, first: Picture) -> LoadedModel:
    loaded = load_model(
        model,
        prompt=prompt,
        sentences=sentences,
        max_new_tokens=decoding.max_new_tokens,
        precision=decoding.precision,
        keep_encodings=True,
        max_image_size=decoding.max_image_size,
    )
    if decoding.sentences and not loaded.record.get("sentences"):
        raise InputError(f"{loaded.name}: only a chat model can be asked for a number of sentences, unless it is tuned")
    if (regions := first.example.regions) and not loaded.backend.can(Capability.REGIONS):
        raise InputError(
            f"{loaded.name} reads images, not {regions.file.path}. Give --model a checkpoint trained on such regions"
        )
    return loaded


def _write(
    model: LoadedModel,
    pictures: Sequence[Picture],
    runs: Sequence[DecoderRun],
    work: Path,
    decoding: Decoding,
    objects: Objects | None,
) -> list[tuple[DecoderRun, list[Prediction]]]:
    """Each run with its texts. Of the default decoders, those are dropped that the model turns out to refuse."""
    possible = [run for run in runs if not model.backend.lacks(run.decoder)]
    try:
        found = generate_texts(model, pictures, possible, work, decoding.batch_size, objects)
    except DecoderRefused:
        if decoding.decoders is not PAPER_DECODERS or not any(model.backend.lacks(run.decoder) for run in possible):
            raise
        return _write(model, pictures, possible, work, decoding, objects)
    return [(run, found[at * len(pictures) : (at + 1) * len(pictures)]) for at, run in enumerate(possible)]


def _left_out(model: LoadedModel, runs: Sequence[DecoderRun]) -> list[str]:
    lacking = {run.decoder.name: needs for run in runs if (needs := model.backend.lacks(run.decoder))}
    if not lacking:
        return []
    listing = ", ".join(f"{name} ({needs})" for name, needs in lacking.items())
    _log.warning("%s", note := f"The decoders that {model.name} cannot run are left out: {listing}.")
    return [note]


def _about_decoder(decoder: Decoder, model: LoadedModel) -> dict[str, Any]:
    more: dict[str, Any] = {"same_as": decoder.same_as, "may_be_ignored": model.backend.may_ignore(decoder)}
    if decoder.chooses:
        more["chooses_among"] = "sentences" if model.backend.can(Capability.CONTINUING) else "whole texts"
    stated = {key: value for key, value in more.items() if value}
    return {"description": decoder.description, **decoder.settings, **decoder.steering, **stated}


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
