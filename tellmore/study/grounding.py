"""Every text of a study, linked to its image's objects and, for the chance rate, to another image's."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tellmore.discourse import LinkedText, Linker
from tellmore.discourse.rates import link_by_image, of_other_images
from tellmore.records import Text
from tellmore.study.material import Material
from tellmore.study.objects import Source

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Linked:
    """For each example, the texts of one system or its references."""

    own: list[list[LinkedText]]
    by_chance: list[list[LinkedText]]


@dataclass(frozen=True)
class Grounding:
    references: Linked
    systems: dict[str, Linked]
    sources: list[Source]


def ground(
    material: Material, runs_of: Mapping[str, Sequence[str]], linker: Linker, sources: Sequence[Source]
) -> Grounding:
    _log.info("Linking noun phrases to objects")
    if linker.reads_pixel_colours:
        images = {picture.example.id: picture.path for picture in material.pictures}
        sources = [source.coloured(images) for source in sources]
    ids = [example.id for example in material.examples]
    references = _link(linker, ids, [example.references for example in material.examples], sources)
    systems = {}
    for name, runs in runs_of.items():
        texts = [[row.text for row in rows] for rows in zip(*(material.texts[run] for run in runs), strict=True)]
        systems[name] = _link(linker, ids, texts, sources)
    return Grounding(references, systems, list(sources))


def _link(linker: Linker, ids: Sequence[str], texts: Sequence[Sequence[Text]], sources: Sequence[Source]) -> Linked:
    """Each source is linked apart, because it has its own vocabulary and its own chance rate."""
    by_id = dict(zip(ids, texts, strict=True))
    bare = [key for key in ids if not any(key in source.objects for source in sources)]
    own = dict(zip(bare, link_by_image(linker, [by_id[key] for key in bare], [None] * len(bare)), strict=True))
    by_chance = dict(own)
    for source in sources:
        keys = [key for key in ids if key in source.objects]
        true = [source.objects[key] for key in keys]
        for linked, objects in ((own, true), (by_chance, of_other_images(true))):
            found = link_by_image(linker, [by_id[key] for key in keys], objects, source.vocabulary, source.min_score)
            linked.update(zip(keys, found, strict=True))
    return Linked([own[key] for key in ids], [by_chance[key] for key in ids])
