"""The interface of a linker, how to load one, and how to run one over images that have several texts."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from tellmore.grounding.linker_table import DEFAULT_LINKER, linker_entry
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.records import ImageObject, Text
from tellmore.runtime.devices import on_device, requested_device
from tellmore.runtime.errors import InputError
from tellmore.scoring.embeddings import DEFAULT_ENCODER, SentenceEncoder
from tellmore.scoring.significance import derangement

if TYPE_CHECKING:
    from tellmore.features import Picture

_Objects = Sequence[ImageObject] | None


class Linker(Protocol):
    """Finds the noun phrases of texts, and the objects that each phrase names.

    A linker whose entry in `LINKERS` needs the `image` gets a further argument in `link`: `pictures`, with a `Picture`
    or None for each text. A picture is a path and a digest, so an image is decoded only if the linker opens it. A job
    passes all its pictures in one call, unless their objects come from several sources. A linker that finds its own
    boxes returns them as the `objects` of each `LinkedText`.
    """

    reads_pixel_colours: bool
    """Whether objects that have no colour should be given one from their pixels first."""

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
    ) -> list[LinkedText]:
        """Links each text to the objects at the same index in `objects`, ignoring those below `min_score`.

        `vocabulary` is every label that the objects' source could have given. It changes no link, and only tells an
        unsupported phrase from one that is out of vocabulary. By default it is COCO's 80 classes if the objects have
        no other label, and otherwise the labels that they have.
        """

    def record(self) -> dict[str, object]:
        """The linker's name, models and thresholds, for the settings of a result."""


def load_linker(
    name: str = DEFAULT_LINKER,
    embedding_model: str | None = None,
    device: str | None = None,
    detector: str | None = None,
) -> Linker:
    """Makes the named linker: `kinds` and `open` are tellmore's own, and `paper` is that of Ilinykh and Dobnik.

    Its models load when they are first needed. `detector` is for a linker that searches the image itself.
    """
    entry = linker_entry(name)
    with on_device(device):
        encoder = SentenceEncoder(embedding_model or DEFAULT_ENCODER, requested_device())
        options = {"detector": detector} if detector and "objects" not in entry.needs else {}
        linker = resolve_name(entry.factory)(encoder, **options)
    linker.needs = entry.needs
    return linker


def needs_of(linker: Linker) -> tuple[str, ...]:
    """What the linker's entry says that it needs. A linker from outside the table needs objects."""
    return getattr(linker, "needs", ("objects",))


def link_by_image(
    linker: Linker,
    texts: Sequence[Sequence[Text]],
    objects: Sequence[_Objects],
    vocabulary: Collection[str] | None = None,
    min_score: float = MIN_SCORE,
    pictures: "Sequence[Picture | None] | None" = None,
) -> list[list[LinkedText]]:
    """Links each image's texts in one call of the linker. A text that recurs with the same image is linked once."""
    if pictures is None and "image" in needs_of(linker):
        raise InputError(f"the linker {linker.record()['name']} needs images, and there are only objects")
    shown = pictures if pictures and "image" in needs_of(linker) else [None] * len(texts)
    first = _first_of_each_image(objects, shown)
    pairs = list(dict.fromkeys((text, image) for row, image in zip(texts, first, strict=True) for text in row))
    extra = {"pictures": [shown[image] for _, image in pairs]} if "image" in needs_of(linker) else {}
    found = linker.link(
        [text for text, _ in pairs], [objects[image] for _, image in pairs], vocabulary, min_score, **extra
    )
    linked = dict(zip(pairs, found, strict=True))
    # Copies, because the measures tell a text from an equal reference by identity.
    return [[replace(linked[text, image]) for text in row] for row, image in zip(texts, first, strict=True)]


def of_other_images(
    objects: Sequence[_Objects], pictures: "Sequence[Picture | None] | None" = None
) -> "tuple[list[_Objects], list[Picture | None]]":
    """For the chance rate: each image gets the objects and the picture of another, in a fixed shuffle.

    Rows of one image do not swap. An image with neither objects nor a picture gets None, and so does a lone image.
    """
    pictures = pictures or [None] * len(objects)
    first = _first_of_each_image(objects, pictures)
    distinct = [image for image in dict.fromkeys(first) if objects[image] is not None or pictures[image]]
    if len(distinct) < 2:
        return [None] * len(objects), [None] * len(objects)
    other = {image: distinct[index] for image, index in zip(distinct, derangement(len(distinct)), strict=True)}
    return (
        [objects[other[image]] if image in other else None for image in first],
        [pictures[other[image]] if image in other else None for image in first],
    )


def _first_of_each_image(objects: Sequence[_Objects], pictures: "Sequence[Picture | None]") -> list[int]:
    """For each row, the index of the first row that has the same objects and the same picture."""
    first: dict[object, int] = {}
    return [
        first.setdefault((None if found is None else tuple(found), picture and picture.digest), index)
        for index, (found, picture) in enumerate(zip(objects, pictures, strict=True))
    ]
