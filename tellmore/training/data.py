"""The training and validation data of a run."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from tellmore.features import Picture, require_inputs
from tellmore.features.tags import given_tags
from tellmore.records import Example, Text, in_split
from tellmore.records.fields import SPLITS
from tellmore.records.splits import has_splits, sizes_of
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest

_log = logging.getLogger(__name__)
_HELD_OUT = 0.1
_CHUNK = 256
_FINAL_STOP = re.compile(r"""[.!?…]["'”’)\]]*$""")


@dataclass(frozen=True)
class Splits:
    train: list[Picture]
    validation: list[Picture]

    def digest(self, with_contexts: bool) -> str:
        """A digest of every image, text and given box, by which a resumed run recognises its data."""
        parts = [[_content(picture) for picture in part] for part in (self.train, self.validation)]
        contexts = [picture.example.context for picture in (*self.train, *self.validation)]
        return digest([parts, contexts] if with_contexts else parts)

    def tags_digest(self) -> str:
        """A digest of the names of each image's given objects, in their order."""
        return digest(given_tags([picture.example for picture in (*self.train, *self.validation)]))

    @property
    def texts(self) -> list[str]:
        return [training_text(text) for picture in self.train for text in picture.example.references]

    @property
    def has_contexts(self) -> bool:
        """Whether any training example has a context. A model that never saw one must not be given one later."""
        return any((picture.example.context or "").strip() for picture in self.train)

    @property
    def extractor(self) -> str | None:
        """The name of the extractor that made the regions, if they are precomputed."""
        row = self.train[0].example.regions
        return row.file.extractor if row else None


def _content(picture: Picture) -> object:
    example = picture.example
    boxes = None if example.objects is None else [item.box for item in example.objects]
    return [example.id, picture.digest, [text.to_json() for text in example.references], boxes]


def choose_splits(
    examples: Sequence[Example], source: object, validation_images: int | None, train_images: int | None = None
) -> Splits:
    """Picks the train and validation splits. Without a validation split, a tenth of train is held out by id."""
    if has_splits(examples) and (unassigned := sum(example.split is None for example in examples)):
        _log.warning("%d rows have no split, and are not used", unassigned)
    if unusual := [example for example in examples if example.split not in (*SPLITS, "extra", None)]:
        _log.warning("only the splits train and validation are used, and not %s", sizes_of(unusual))
    train = in_split(examples, "train" if has_splits(examples) else "all", source)
    validation = [example for example in examples if example.split == "validation"]
    for example in (*train, *validation):
        if not example.references:
            raise InputError(
                f"{example.origin}: 'references' is missing, so there is no text to learn. See --reference-column"
            )
    pictures = require_inputs(train, train_images)[0]
    if validation:
        return Splits(pictures, require_inputs(validation, validation_images)[0])
    if len(pictures) < 3:
        raise InputError(f"{source}: training needs at least 3 images, since 2 are held out for validation")
    count = min(max(2, round(len(pictures) * _HELD_OUT)), validation_images or len(pictures))
    held = set(sorted((picture.example.id for picture in pictures), key=digest)[:count])
    _log.info("There is no validation split, so %d of the %d training images are held out", count, len(pictures))
    return Splits(
        [picture for picture in pictures if picture.example.id not in held],
        [picture for picture in pictures if picture.example.id in held],
    )


def in_chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    """Yields the texts in small lists, since a tokenizer's output takes many times the memory of its input."""
    remaining = iter(texts)
    while chunk := list(islice(remaining, _CHUNK)):
        yield chunk


def training_text(text: Text) -> str:
    """A reference as one string. Sentences given as a list get a final stop, so that the model learns their ends."""
    if text.given_spans is None:
        return text.string
    sentences = (sentence.strip() for sentence in text.sentences)
    return " ".join(sentence if _FINAL_STOP.search(sentence) else sentence + "." for sentence in sentences if sentence)
