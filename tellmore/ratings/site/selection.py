"""Choose the texts to rate: the best systems and people's own texts, for a seeded sample of the images."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tellmore.ratings.design import Design, nfc
from tellmore.ratings.site.texts import PURPOSES, SystemTexts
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
class ImageTexts:
    """An image with one text for each system."""

    id: str
    image: Path
    texts: tuple[Prediction, ...]


@dataclass(frozen=True)
class Stimulus:
    """A sampled candidate, with the JPEG that raters see and the digest of the original file."""

    candidate: ImageTexts
    jpeg: bytes
    digest: str


def candidates(available: SystemTexts, design: Design) -> list[ImageTexts]:
    """The images that have a text of every system, shuffled by the design's seed whatever the order of the file."""
    systems = _with_human_texts(_chosen_systems(available, design), available, design)
    ids = sorted(set().union(*systems.values()), key=lambda identity: digest([design.seed, identity]))
    complete = [identity for identity in ids if all(identity in rows for rows in systems.values())]
    if not complete:
        raise InputError(f"no image has a text of each of the systems {some_of(systems, 12)}. Choose with --systems")
    if len(complete) < len(ids):
        _log.warning("left out, since a system has no text for them: the ids %s", some_of(sorted({*ids} - {*complete})))
    texts = [tuple(replace(systems[name][key], system=name) for name in sorted(systems)) for key in complete]
    found = [ImageTexts(rows[0].id, rows[0].image, rows) for rows in texts if rows[0].image and rows[0].image.is_file()]
    if not found:
        raise InputError(
            f"{texts[0][0].origin}: found no image for this row or any other. Give the rows an 'image', or name the "
            "examples with --data and the images' folder with --data-dir"
        )
    if len(found) < len(texts):
        _log.warning("the image is missing for %d of %d ids, which are left out", len(texts) - len(found), len(texts))
    return found


def _chosen_systems(available: SystemTexts, design: Design) -> _Systems:
    systems, wanted = available.systems, design.systems
    if isinstance(wanted, tuple):
        if unknown := [name for name in wanted if name not in systems]:
            raise InputError(f"there is no system {some_of(unknown)}. The predictions have {some_of(systems, 20)}")
        return {name: systems[name] for name in wanted}
    generated = {name: rows for name, rows in systems.items() if name != REFERENCE}
    if wanted is None or wanted >= len(generated):
        return systems
    scores = available.cider if available.cider.keys() >= generated.keys() else _cider(generated, wanted)
    best = sorted(generated, key=lambda name: (-scores[name], name))[:wanted]
    return {name: systems[name] for name in best}


def _cider(systems: _Systems, wanted: int) -> dict[str, float]:
    from tellmore.scoring import Scorer

    first = next(iter(systems.values()))
    ids = [key for key, row in first.items() if row.references and all(key in rows for rows in systems.values())]
    if len(ids) < 2:
        raise InputError(
            f"the best {wanted} of {len(systems)} systems are chosen by CIDEr, which needs references for two images "
            "or more. Give --data, or name the systems with --systems"
        )
    scorer = Scorer([first[key].references for key in ids], ["cider"])
    return {name: scorer.score([rows[key].text for key in ids]).corpus["cider"] for name, rows in systems.items()}


def _with_human_texts(systems: _Systems, available: SystemTexts, design: Design) -> _Systems:
    rows = {identity: row for texts in systems.values() for identity, row in texts.items()}
    if design.human == "description_and_caption":
        if systems.keys() > {*PURPOSES}:  # the file has all conditions itself
            return systems
        if available.concadia:
            return _with_originals(systems, rows, available.concadia)
        if systems.keys() == {*PURPOSES}:
            return systems
    if design.human == "none":
        return systems
    if REFERENCE in available.systems:
        return {**systems, REFERENCE: available.systems[REFERENCE]}
    # The first reference is rated, and the others are its references.
    people = {
        identity: replace(row, text=row.references[0], references=row.references[1:])
        for identity, row in rows.items()
        if row.references
    }
    if not people:
        _log.warning("there are no references, so only the systems' texts are rated")
    return {**systems, REFERENCE: people} if people else systems


def _with_originals(systems: _Systems, rows: dict[str, Prediction], folder: Path) -> _Systems:
    records = [record for record in read_concadia_records(folder, images=False) if nfc(record.id) in rows]
    result = {name: texts for name, texts in systems.items() if name not in PURPOSES}
    for purpose in PURPOSES:
        original = {nfc(record.id): Text(text) for record in records if (text := getattr(record, purpose).strip())}
        result[purpose] = {key: replace(rows[key], text=text, references=()) for key, text in original.items()}
        if generated := systems.get(purpose) or systems.get(f"generated_{purpose}"):
            result[f"generated_{purpose}"] = {
                key: replace(row, references=(original[key],)) for key, row in generated.items() if key in original
            }
    return result


def sample(found: Sequence[ImageTexts], design: Design) -> Iterator[Stimulus]:
    """Yield the first candidates whose image opens, skipping any whose image was already taken."""
    seen: set[str] = set()
    repeats = []
    with progress("Preparing images", min(design.images or len(found), len(found))) as advance:
        for candidate in found:
            if len(seen) == design.images:
                break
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
            advance(1)
    if repeats:
        _log.warning("left out, since another id in the sample has the same image: %s", some_of(repeats))
    if not seen:
        raise InputError(f"{found[0].texts[0].origin}: neither this image nor any other can be read")
    if not design.repeat_images and len(seen) < design.trials:
        raise InputError(
            f"{design.trials} trials with no image twice need {design.trials} images, and the sample has "
            f"{len(seen)}. Add images, or give --trials {len(seen)}"
        )


def as_shown(texts: Sequence[Prediction], design: Design) -> list[str]:
    """The texts and then the attention checks as raters see them, in one style so that none reveals its system."""
    if not design.even_out:
        return [*(row.text.string for row in texts), *design.attention_checks]
    strings = [*(_with_stops(row.text) for row in texts), *design.attention_checks]
    strings = [_TOKENIZERS_SPACE.sub("", " ".join(string.split())) for string in strings]
    if any(string.endswith(".") for string in strings):
        strings = [_OPEN_END.sub(".", string) for string in strings]
    return [string.lower() for string in strings] if _has_lower_case_system(texts) else strings


def _has_lower_case_system(texts: Sequence[Prediction]) -> bool:
    """Whether most texts of some system are in lower case. Even such a system may write an `UNK`."""
    majority: Counter[str] = Counter()
    for row in texts:
        string = row.text.string.lstrip()
        majority[row.system] += 1 if string[:1].islower() or string.islower() else -1
    return max(majority.values()) > 0


def _with_stops(text: Text) -> str:
    """Join a text's sentences with full stops, which sentences that were typed into separate boxes often lack."""
    if len(text.given_spans or ()) < 2:
        return text.string
    return " ".join(_OPEN_END.sub(".", sentence.strip()) for sentence in text.sentences)
