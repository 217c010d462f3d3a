"""The open linker: it searches the image for each of the text's own phrases.

It reads a text as the `kinds` linker does, and shares the boxes out in the same way. Only the boxes differ: they come
from an open-vocabulary detector, so no phrase is out of vocabulary.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from tellmore.features import Picture
from tellmore.features.phrase_detector import PhraseDetector, Sighting
from tellmore.grounding.boxes import area
from tellmore.grounding.choosing import choose
from tellmore.grounding.entities import Entity
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.matching import ALIKE
from tellmore.grounding.mentions import read_sentence
from tellmore.grounding.parsing import Sentences, parser_name
from tellmore.grounding.reading import ReadText
from tellmore.grounding.things import thing_of
from tellmore.lexicon import lexicon
from tellmore.records import ImageObject, Text
from tellmore.runtime.devices import on_device, requested_device
from tellmore.runtime.processes import share_out
from tellmore.runtime.progress import progress

FLOOR = 0.01  # OWL-ViT's scores run low
_PLURAL_SHARE = 0.4  # a plural takes the boxes that reach this share of its best score
_LEAST_SHARE = 0.1
_FIT_OF_A_SHARE = 0.5  # so that a stated place or relation can choose between boxes of like scores
_AREA_POWER = 0.25  # people write about what is large


class OpenLinker:
    """Finds boxes for any phrase. Each image is encoded once, and that is cached for later phrases and runs."""

    reads_pixel_colours = False
    needs = ("image",)
    activity = "Finding boxes"

    def __init__(self, _encoder: object = None, detector: str | None = None) -> None:
        self._name, self._device, self._sentences = detector, requested_device(), Sentences(read_sentence)

    @cached_property
    def detector(self) -> PhraseDetector:
        with on_device(self._device):
            return PhraseDetector(self._name)

    def record(self) -> dict[str, object]:
        return {
            "name": "open",
            "parser": parser_name(),
            "lexicon": lexicon().digest,
            "detector": self.detector.name,
            "detector_revision": self.detector.revision,
            "min_score": FLOOR,
        }

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
        pictures: Sequence[Picture | None] = (),
    ) -> list[LinkedText]:
        """Links each text to the picture at the same index. The other arguments are those of any linker, and unused."""
        rows: dict[str, list[int]] = defaultdict(list)
        for row, (_, picture) in enumerate(zip(texts, pictures, strict=True)):
            rows[picture.digest if picture else ""].append(row)
        linked: dict[int, LinkedText] = {}

        def work(images: Sequence[str]) -> None:
            for own in map(rows.__getitem__, images):
                found = self.link_one(pictures[own[0]], self.read([texts[row] for row in own]))
                linked.update(zip(own, found, strict=True))
                advance(1)

        with progress(self.activity, len(rows), estimate=True) as advance:
            share_out(list(rows), work, self.detector.cache.folder)  # another process's share is then in the cache
        return [linked[row] for row in range(len(texts))]

    def read(self, texts: Sequence[Text]) -> list[ReadText]:
        """Parses the texts, and keeps nothing of them."""
        read = [ReadText(*pair) for pair in zip(texts, self._sentences.of(texts), strict=True)]
        self._sentences.forget()
        return read

    def link_one(self, picture: Picture | None, texts: Sequence[ReadText]) -> list[LinkedText]:
        """Links the texts of one picture. They share their `objects`, so that a box has the same index in all."""
        if picture is None:
            return [text.linked(defaultdict(tuple), None, lambda _: True, FLOOR) for text in texts]
        queries = [{entity: _queries(text, entity) for entity in text.first_mentions} for text in texts]
        self.detector.embed(query for of_text in queries for pair in of_text.values() for query in pair)
        search = self.detector.search(picture)
        objects: list[ImageObject] = []
        index_of: dict[int, int] = {}
        choices = []
        for of_text in queries:
            found = {entity: search(*pair) for entity, pair in of_text.items()}
            seen = {sighting.patch: sighting for sightings in found.values() for sighting in sightings}
            candidates = {patch: ImageObject("", found.box, found.score) for patch, found in seen.items()}
            chosen = choose({entity: _fits(sightings) for entity, sightings in found.items()}, candidates)
            for entity, patches in chosen.items():
                for patch in patches:
                    if index_of.setdefault(patch, len(objects)) == len(objects):
                        objects.append(replace(candidates[patch], label=entity.senses[0].name))
            choices.append({entity: tuple(index_of[patch] for patch in patches) for entity, patches in chosen.items()})
        return [
            replace(text.linked(chosen, objects, lambda _: True, FLOOR), complete=False)
            for text, chosen in zip(texts, choices, strict=True)
        ]


def _queries(text: ReadText, entity: Entity) -> tuple[str, str]:
    """The phrase with its attributes, which tells things of a kind apart, and its bare noun, which finds the kind."""
    thing = thing_of(text, entity)
    return " ".join([*thing.modifiers, thing.name]), thing.query


def _fits(sightings: Sequence[Sighting]) -> dict[int, float]:
    weights = {
        sighting.patch: sighting.score * area(sighting.box) ** _AREA_POWER
        for sighting in sightings
        if sighting.score >= FLOOR
    }
    best = max(weights.values(), default=0)
    shares = {patch: weight / best for patch, weight in weights.items() if weight > _LEAST_SHARE * best}
    return {patch: ALIKE + _FIT_OF_A_SHARE * (share - _PLURAL_SHARE) for patch, share in shares.items()}
