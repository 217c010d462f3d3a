"""`describe`: from image files to texts."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from tellmore import __version__
from tellmore.backends import Capability
from tellmore.backends.endpoint import Endpoint, ModelLike, on_server
from tellmore.decoding import DEFAULT_MODEL, Decoder, load_model, plan_runs
from tellmore.describing.drafting import Drafter, Subject
from tellmore.describing.images import ImageInContext, Images, open_pictures
from tellmore.describing.purposes import Context, Purpose, choose_purpose
from tellmore.describing.results import Candidate, Descriptions
from tellmore.features import Picture
from tellmore.features.cache import Cache
from tellmore.grounding.objects import ObjectFinder
from tellmore.runtime.devices import on_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path

_log = logging.getLogger(__name__)
_MOST_CANDIDATES = 64
_WITHOUT_BEAMS = "n90"


def describe(
    images: Images,
    *,
    purpose: str = "description",
    context: str | None = None,
    model: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    decoders: Iterable[str] | None = None,
    candidates: int = 1,
    seed: int = 0,
    links: bool = False,
    report: str | Path | None = None,
    prompt: str | None = None,
    sentences: int | None = None,
    max_new_tokens: int | None = None,
    max_image_size: int | None = None,
    detector: str | None = None,
    vocabulary: str | Path | Sequence[str] | None = None,
    precision: str = "auto",
    batch_size: int | None = None,
    device: str | None = None,
) -> Descriptions:
    """Writes texts for images, in the order given. A folder stands for all the images below it.

        describe("bridge.jpg", context="The Forth Bridge in 1890")[0].text

    Args:
        images: Paths, or `ImageInContext` for an image with a caption or paragraph of its own.
        purpose: A `description` replaces the image, a `caption` accompanies it, and a `paragraph` has five sentences.
        context: Text that stands near the images. Chat models use it, and ours that were trained with one.
        model: A Hub name or a folder. The default is SmolVLM-256M.
        endpoint: An OpenAI-compatible server, whose model `model` then is.
        decoders: Names such as `g`, `b5` and `n90`. The default is greedy search. For several texts it is diverse
            beams, or `n90` for a model that has no beams.
        candidates: The texts to take from each decoder. A search has no more than it has beams.
        links: Whether to find each image's objects, and link the noun phrases to them.
        report: An HTML file to write, which shows those links on the images.
        prompt: Asked in place of the purpose's own. The decoders then run without guidance.
        sentences: How many a chat model must write, or 0 for any number.
        detector: Finds the objects for the links and for steered decoders. The default is DETR.
        vocabulary: Labels, or a file with one a line: what a zero-shot detector looks for.
    """
    for name, value, least in (
        ("batch_size", batch_size, 1),
        ("max_new_tokens", max_new_tokens, 1),
        ("sentences", sentences, 0),
    ):
        if value is not None and value < least:
            raise InputError(f"{name} must be at least {least}, not {value}")
    aim, chosen = choose_purpose(purpose, prompt, sentences), _decoders(decoders, candidates, seed)
    model, opened = on_server(model, endpoint), open_pictures(images, context)
    pictures = [picture for picture, _ in opened]
    if links := links or report is not None:
        from tellmore.describing import linking  # plain texts need no linker and no figures

        if report is not None:
            linking.check_report(user_path(report))
    finder = ObjectFinder(detector=detector, labels=vocabulary)
    needs_objects = links or any(decoder.needs_objects for decoder in chosen)
    if needs_objects and detector == "none":
        raise InputError("links and steered decoders need objects, so --detector cannot be none")
    settings: dict[str, Any] = {"purpose": purpose, "decoders": [decoder.name for decoder in chosen], "seed": seed}
    if not pictures:
        return Descriptions([], settings)

    options = {"max_new_tokens": max_new_tokens, "max_image_size": max_image_size, "precision": precision}
    writer = Describer(model, aim, prompt=prompt, device=device, **options)
    drafter, cache, settings = writer.plan(settings, chosen, candidates, any_decoder=decoders is None)
    loaded, contexts = writer.loaded, [Context.of(given) for _, given in opened]
    if loaded.backend.can(Capability.CONTEXTS):
        pictures = [_with_context(picture, given) for picture, given in opened]
        if purpose != "description":
            _log.warning("%s writes what it was trained to write, so it ignores the purpose", loaded.name)
    elif not drafter.chats and (any(contexts) or purpose != "description"):
        _log.warning("%s follows no instructions, so it ignores the context and the purpose", loaded.name)

    objects: Sequence[Any] = [None] * len(pictures)
    if needs_objects:
        with on_device(device):
            (found,) = finder.find([picture.example for picture in pictures], pictures)
        objects, settings["detector"] = list(found.objects.values()), found.detector
    subjects = [Subject(*parts) for parts in zip(pictures, contexts, objects, strict=True)]
    result = Descriptions(drafter.describe(subjects, cache, batch_size), settings)
    if links:
        with on_device(device):
            result = linking.with_links(result, pictures, [found])
    if report is not None:
        linking.write_report(user_path(report), result)
    return result


class Describer:
    """A model that stays loaded between images. `options` are those of `load_model`."""

    def __init__(self, model: ModelLike | None, aim: Purpose | None = None, **options: Any) -> None:
        self._aim, self._device = aim or choose_purpose("description", None, None), options.get("device")
        self.loaded = load_model(model or DEFAULT_MODEL, sentences=self._aim.sentences, keep_encodings=True, **options)
        self._drafters: dict[object, tuple[Drafter, Cache, dict[str, Any]]] = {}

    def plan(
        self, settings: dict[str, Any], chosen: Sequence[Decoder], candidates: int, *, any_decoder: bool
    ) -> tuple[Drafter, Cache, dict[str, Any]]:
        """The drafter, its cache, and `settings` with all else that shapes its texts."""
        loaded = self.loaded
        if any_decoder and loaded.backend.lacks(chosen[0]):
            chosen = [Decoder.named(_WITHOUT_BEAMS)]
        loaded.check_decoders(chosen)
        with on_device(self._device):
            drafter = Drafter(loaded, self._aim, chosen, candidates, settings["seed"])
        settings = settings | {
            "decoders": [decoder.name for decoder in chosen],
            "model": {"name": loaded.name} | {key: value for key, value in loaded.record.items() if key != "prompt"},
            "guidance": drafter.weights and asdict(drafter.weights),
        }
        shaping = {"version": __version__, "aim": repr(self._aim), "decoders": repr(chosen), "candidates": candidates}
        return drafter, Cache("drafts", settings | shaping), settings

    def descriptions(
        self, image: ImageInContext, candidates: int, decoder: str | None = None, seed: int = 0
    ) -> Sequence[Candidate]:
        """What `describe` writes for one image."""
        if (key := (candidates, decoder, seed)) not in self._drafters:
            chosen = _decoders([decoder] if decoder else None, candidates, seed)
            settings = {"purpose": "description", "seed": seed}
            self._drafters[key] = self.plan(settings, chosen, candidates, any_decoder=decoder is None)
        (drafter, cache, _), ((picture, given),) = self._drafters[key], open_pictures(image, None)
        picture = _with_context(picture, given) if self.loaded.backend.can(Capability.CONTEXTS) else picture
        return drafter.describe([Subject(picture, Context.of(given), None)], cache, None)[0].candidates


def _with_context(picture: Picture, given: ImageInContext) -> Picture:
    """Gives a picture its whole context. The model truncates it in its own tokens, and warns if it does."""
    text = (given.caption or "").strip() or given.paragraph
    return replace(picture, example=replace(picture.example, context=text))


def _decoders(names: Iterable[str] | None, candidates: int, seed: int) -> list[Decoder]:
    if not 1 <= candidates <= _MOST_CANDIDATES:
        raise InputError(f"candidates must lie between 1 and {_MOST_CANDIDATES}, not {candidates}")
    usual = ["g" if candidates == 1 else f"db{candidates}"]
    decoders = [run.decoder for run in plan_runs(usual if names is None else names, [seed])]
    for decoder in decoders:
        if not decoder.samples and decoder.beams < candidates:
            advice = f"b{candidates} would give all"
            _log.warning("%s gives only %d of the %d candidates; %s", decoder.name, decoder.beams, candidates, advice)
    return decoders
