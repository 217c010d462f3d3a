"""Which kinds of thing a source of objects could have found."""

from collections.abc import Collection, Iterable, Sequence

from tellmore.lexicon import COCO_LABELS, Kind, lexicon
from tellmore.records import ImageObject
from tellmore.runtime.errors import InputError


def likely_labels(objects: Iterable[Sequence[ImageObject] | None]) -> frozenset[str]:
    """For objects that do not say: COCO's 80 classes if they are of no other kind, and otherwise their own labels."""
    labels = frozenset(item.label for some in objects for item in some or ())
    return COCO_LABELS if _kinds(labels) <= _kinds(COCO_LABELS) else labels


def _kinds(labels: Iterable[str]) -> set[str]:
    return {lexicon().of_label(label)[-1].name for label in labels}


class Vocabulary:
    def __init__(self, labels: Collection[str]) -> None:
        if isinstance(labels, str):
            raise InputError(f"a vocabulary is a list of labels, not the string {labels!r:.60}")
        if not labels:
            raise InputError("the vocabulary has no label")
        self._names = _kinds(labels)

    def knows(self, senses: Sequence[Kind]) -> bool:
        """Whether finding nothing speaks against a phrase, in whichever of its senses it is meant.

        A detector that knows dogs knows poodles. It does not know animals, because it would miss a deer.
        """
        return all(not self._names.isdisjoint(kind.lineage) for kind in senses)
