"""Which texts are rated: the best systems and people's own texts, for a seeded sample of the images."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from tellmore.ratings.design import Design
from tellmore.ratings.site.material import PURPOSES, Material
from tellmore.records import Prediction, Text
from tellmore.records.published.concadia import read_concadia_records
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.images import UnreadableImageError, open_image, plain_jpeg
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest, file_digest

REFERENCE = "reference"
_LONGEST_SIDE = 1024
_TOKENIZERS_SPACE = re.compile(r" (?=[.,;:!?)]+(?: |$)|(?:'s|n't)\b)|(?<=\() ")
_OPEN_END = re.compile(r"(?<=[\w>])$|(?<=\w[)\]\"'”’])$")
_log = logging.getLogger(__name__)
_Systems = dict[str, dict[str, Prediction]]


@dataclass(frozen=True)
class Candidate:
    """An image with one text for each system."""

    id: str
    image: Path
    texts: tuple[Prediction, ...]


@dataclass(frozen=True)
class Stimulus:
    """A candidate that is in the sample. `digest` is that of its image's file."""

    candidate: Candidate
    jpeg: bytes
    digest: str


def candidates(material: Material, design: Design) -> list[Candidate]:
    """In the order in which the design's seed samples them, which the order of a file does not change."""
    systems = _with_human_texts(_chosen_systems(material, design), material, design)
    ids = sorted(
        {identity for rows in systems.values() for identity in rows}, key=lambda one: digest([design.seed, one])
    )
    complete = [identity for identity in ids if all(identity in rows for rows in systems.values())]
    if not complete:
        raise InputError(f"no image has a text of each of the systems {some_of(systems, 12)}. Choose with --systems")
    if len(complete) < len(ids):
        _log.warning("left out, since a system has no text for them: the ids %s", some_of(sorted({*ids} - {*complete})))
    texts = [tuple(replace(systems[name][one], system=name) for name in sorted(systems)) for one in complete]
    found = [Candidate(rows[0].id, rows[0].image, rows) for rows in texts if rows[0].image and rows[0].image.is_file()]
    if not found:
        raise InputError(
            f"{texts[0][0].origin}: found no image for this row or any other. Give the rows an 'image', or name the "
            "examples with --data and the images' folder with --data-dir"
        )
    if len(found) < len(texts):
        _log.warning("the image is missing for %d of %d ids, which are left out", len(texts) - len(found), len(texts))
    return found


def _chosen_systems(material: Material, design: Design) -> _Systems:
    systems, wanted = material.systems, design.systems
    if isinstance(wanted, tuple):
        if unknown := [name for name in wanted if name not in systems]:
            raise InputError(f"there is no system {some_of(unknown)}. The predictions have {some_of(systems, 20)}")
        return {name: systems[name] for name in wanted}
    rivals = {name: rows for name, rows in systems.items() if name != REFERENCE}
    if wanted is None or wanted >= len(rivals):
        return systems
    scores = material.cider if material.cider.keys() >= rivals.keys() else _cider(rivals, wanted)
    best = sorted(rivals, key=lambda name: (-scores[name], name))[:wanted]
    return {name: systems[name] for name in best}


def _cider(systems: _Systems, wanted: int) -> dict[str, float]:
    from tellmore.scoring import Scorer

    first = next(iter(systems.values()))
    ids = [one for one, row in first.items() if row.references and all(one in rows for rows in systems.values())]
    if len(ids) < 2:
        raise InputError(
            f"the best {wanted} of {len(systems)} systems are chosen by CIDEr, which needs references for two images "
            "or more. Give --data, or name the systems with --systems"
        )
    scorer = Scorer([first[one].references for one in ids], ["cider"])
    return {name: scorer.score([rows[one].text for one in ids]).corpus["cider"] for name, rows in systems.items()}


def _with_human_texts(systems: _Systems, material: Material, design: Design) -> _Systems:
    rows = {identity: row for texts in systems.values() for identity, row in texts.items()}
    if design.human == "description_and_caption":
        if systems.keys() > {*PURPOSES}:  # the file has all conditions itself
            return systems
        if material.concadia:
            return _with_originals(systems, rows, material.concadia)
        if systems.keys() == {*PURPOSES}:
            return systems
    if design.human == "none":
        return systems
    if REFERENCE in material.systems:
        return {**systems, REFERENCE: material.systems[REFERENCE]}
    # The text that is shown is no reference for itself.
    people = {
        identity: replace(row, text=row.references[0], references=row.references[1:])
        for identity, row in rows.items()
        if row.references
    }
    if not people:
        _log.warning("there are no references, so only the systems' texts are rated")
    return {**systems, REFERENCE: people} if people else systems


def _with_originals(systems: _Systems, rows: dict[str, Prediction], folder: Path) -> _Systems:
    records = [record for record in read_concadia_records(folder, images=False) if record.id in rows]
    result = {name: texts for name, texts in systems.items() if name not in PURPOSES}
    for purpose in PURPOSES:
        original = {record.id: Text(text) for record in records if (text := getattr(record, purpose).strip())}
        result[purpose] = {one: replace(rows[one], text=text, references=()) for one, text in original.items()}
        if generated := systems.get(purpose) or systems.get(f"generated_{purpose}"):
            result[f"generated_{purpose}"] = {
                one: replace(row, references=(original[one],)) for one, row in generated.items() if one in original
            }
    return result


def sample(found: Sequence[Candidate], design: Design) -> Iterator[Stimulus]:
    """The first candidates whose image opens, one at a time. Of those that share one picture, only the first counts."""
    count, repeats = 0, list[str]()
    with progress("Preparing images", min(design.images or len(found), len(found))) as advance:
        for stimulus in islice(_opened(found, repeats), design.images):
            yield stimulus
            count += 1
            advance(1)
    if repeats:
        _log.warning("left out, since another id in the sample has the same image: %s", some_of(repeats))
    if not count:
        raise InputError(f"{found[0].texts[0].origin}: neither this image nor any other can be read")
    if not design.repeat_images and count < design.trials:
        raise InputError(
            f"{design.trials} trials with no image twice need {design.trials} images, and the sample has "
            f"{count}. Add images, or give --trials {count}"
        )


def _opened(found: Sequence[Candidate], repeats: list[str]) -> Iterator[Stimulus]:
    """The ids of those whose image came before go into `repeats`."""
    seen = set()
    for candidate in found:
        try:
            image = open_image(candidate.image)
        except UnreadableImageError as error:
            _log.warning("unreadable image: %s: %s", candidate.texts[0].origin, error)
            continue
        if (content := file_digest(candidate.image)) in seen:
            repeats.append(candidate.id)
            continue
        seen.add(content)
        yield Stimulus(candidate, plain_jpeg(image, _LONGEST_SIDE, quality=90), content)


def as_shown(texts: Sequence[Prediction], design: Design) -> list[str]:
    """The texts, then the attention checks, without the habits of typing that would give a system away."""
    if not design.even_out:
        return [*(row.text.string for row in texts), *design.attention_checks]
    strings = [*(_with_stops(row.text) for row in texts), *design.attention_checks]
    strings = [_TOKENIZERS_SPACE.sub("", " ".join(string.split())) for string in strings]
    if any(string.endswith(".") for string in strings):
        strings = [_OPEN_END.sub(".", string) for string in strings]
    return [string.lower() for string in strings] if _one_lacks_capitals(texts) else strings


def _one_lacks_capitals(texts: Sequence[Prediction]) -> bool:
    """Most of a system's texts decide, since a decoder that writes in lower case may still put in an `UNK`."""
    majority: Counter[str] = Counter()
    for row in texts:
        string = row.text.string.lstrip()
        majority[row.system] += 1 if string[:1].islower() or string.islower() else -1
    return max(majority.values()) > 0


def _with_stops(text: Text) -> str:
    """Sentences that were typed into separate boxes often have no stop, and would run together."""
    if len(text.given_spans or ()) < 2:
        return text.string
    return " ".join(_OPEN_END.sub(".", sentence.strip()) for sentence in text.sentences)
