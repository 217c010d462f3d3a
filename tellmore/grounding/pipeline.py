"""Detect, colour and link: the way from images and texts to linked texts, for every command."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tellmore.features import Picture, check_images
from tellmore.grounding.linkers import Linker, link_by_image, needs_of, of_other_images
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.objects import FoundObjects, ObjectFinder
from tellmore.records import Example, Text


@dataclass(frozen=True)
class Grounded:
    """For each example, its texts linked to its own image and, if asked for, to another example's."""

    linked: list[list[LinkedText]]
    by_chance: list[list[LinkedText]]
    sources: list[FoundObjects]

    @property
    def detector(self) -> dict[str, object] | None:
        """The settings of the detector, if one was run."""
        return next((dict(source.detector) for source in self.sources if source.detector), None)

    def part(self, start: int, stop: int | None) -> "Grounded":
        """Only the texts `start:stop` of each example, such as those of one system."""
        linked, by_chance = ([row[start:stop] for row in rows] for rows in (self.linked, self.by_chance))
        return Grounded(linked, by_chance, self.sources)


def ground(
    examples: Sequence[Example],
    texts: Sequence[Sequence[Text]],
    linker: Linker,
    objects: ObjectFinder | Sequence[FoundObjects],
    pictures: Sequence[Picture] | None = None,
    *,
    chance: bool = False,
) -> Grounded:
    """Finds the objects of each example, gives them colours, and links the example's texts to them.

    A step that the linker does not need is left out. Where it has nothing to go by, a text gets its phrases, and
    its `objects` are None.

    Args:
        examples: They have distinct ids, and may share an image.
        texts: For each example, all the texts about it.
        objects: Where objects come from, or what `ObjectFinder.find` returned if an earlier step needed them.
        pictures: The examples whose image opens, if the caller has checked that already.
        chance: Whether to link the texts to another example's image too.
    """
    needs = needs_of(linker)
    if pictures is None:
        images = {example.id: example.image for example in examples if example.image}
        detects = objects.may_detect if isinstance(objects, ObjectFinder) else lambda _: False
        pictures = _pictures([example for example in examples if "image" in needs or detects(example)])
    else:
        images = {picture.example.id: picture.path for picture in pictures}
    sources = []
    if "objects" in needs:
        sources = objects.find(examples, pictures) if isinstance(objects, ObjectFinder) else list(objects)
    if linker.reads_pixel_colours:
        sources = [source.coloured(images) for source in sources]
    picture_of = {picture.example.id: picture for picture in pictures if "image" in needs}

    # Each source is linked apart, because it has its own vocabulary and its own chance rate.
    linked: dict[int, tuple[list[LinkedText], list[LinkedText]]] = {}
    for source in (*sources, None):
        rows = [
            row
            for row, example in enumerate(examples)
            if row not in linked and (source is None or example.id in source.objects)
        ]
        shown = [picture_of.get(examples[row].id) for row in rows]
        ids, own_texts = [examples[row].id for row in rows], [texts[row] for row in rows]
        if rows:
            linked.update(zip(rows, _link(linker, source, ids, own_texts, shown, chance), strict=True))
    in_order = [linked[row] for row in range(len(examples))]
    return Grounded([own for own, _ in in_order], [other for _, other in in_order], sources)


def _link(
    linker: Linker,
    source: FoundObjects | None,
    ids: list[str],
    texts: list[Sequence[Text]],
    pictures: list[Picture | None],
    chance: bool,
) -> list[tuple[list[LinkedText], list[LinkedText]]]:
    """Each example's texts linked to its own image, and to another one if `chance`, in one call of the linker."""
    objects = [source.objects[key] if source else None for key in ids]
    other_objects, other_pictures = of_other_images(objects, pictures)
    linked = link_by_image(
        linker,
        [*texts, *(row if chance else () for row in texts)],
        [*objects, *other_objects],
        source.vocabulary if source else None,
        source.min_score if source else MIN_SCORE,
        [*pictures, *other_pictures],
    )
    return list(zip(linked[: len(ids)], linked[len(ids) :], strict=True))


def _pictures(examples: Sequence[Example]) -> list[Picture]:
    """The examples whose image opens. An image that several share is read, and reported, once."""
    distinct = {example.image: example for example in reversed(examples) if example.image}
    opened = {picture.path: picture for picture in check_images(list(reversed(distinct.values())))[0]}
    return [replace(opened[example.image], example=example) for example in examples if example.image in opened]
