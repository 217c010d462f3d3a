"""The grounded measures of rated texts, with objects from their rows or from their images."""

import logging
from collections.abc import Sequence

import numpy as np

from tellmore.discourse.per_text import measure_linked
from tellmore.grounding.linkers import Linker
from tellmore.grounding.objects import ObjectFinder
from tellmore.grounding.pipeline import ground
from tellmore.records import Example, Prediction
from tellmore.runtime.errors import InputError

_WITHOUT_OBJECTS = frozenset(["order_agreement", "new_mention_rate", "head_noun_dice"])
_log = logging.getLogger(__name__)


def grounded_values(
    texts: Sequence[Prediction],
    metrics: Sequence[str],
    linker: Linker,
    finder: ObjectFinder,
) -> tuple[dict[str, np.ndarray], dict[str, object]]:
    """Each metric's value for each text, or NaN where it is undefined, and the settings of linker and detector."""
    images = [text.image if text.image and text.image.is_file() else None for text in texts]
    examples = [
        Example(str(index), image, objects=text.objects, origin=text.origin)
        for index, (text, image) in enumerate(zip(texts, images, strict=True))
    ]
    _log.info("Linking noun phrases to objects")
    grounded = ground(examples, [[text.text, *text.references] for text in texts], linker, finder)
    _check_objects(
        [text for text, row in zip(texts, grounded.linked, strict=True) if row[0].objects is None], len(texts), metrics
    )
    measures = measure_linked(grounded.linked)
    record: dict[str, object] = {"linker": linker.record(), "detector": grounded.detector}
    return {name: np.array(measures[name], float) for name in metrics}, record


def _check_objects(lacking: Sequence[Prediction], total: int, metrics: Sequence[str]) -> None:
    needing = [name for name in metrics if name not in _WITHOUT_OBJECTS]
    if not needing or not lacking:
        return
    first = lacking[0]
    cause = f"the row has no 'objects', and {f'its image {first.image} cannot be read' if first.image else 'no image'}"
    if len(lacking) == total:
        raise InputError(f"{first.origin}: {needing[0]} needs objects, but {cause}. Add them, or give --image-dir")
    _log.warning("%s: %s. %d such texts count in no measure that needs objects", first.origin, cause, len(lacking))
