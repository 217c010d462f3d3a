"""CHAIR (Rohrbach et al. 2018): how often texts name one of COCO's kinds of object that their image lacks."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from tellmore.lexicon.kinds import COCO_LABELS, WORD, lexicon, singulars, words_of
from tellmore.records.files.text_files import lines_of, open_text
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import digest, user_path
from tellmore.scoring.measurement import Measurement, Statistics
from tellmore.scoring.texts import Texts, as_list

_ANIMALS = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub".split()
_TOO_AMBIGUOUS = (  # for a method that has no parser: "a group of zebras", "a baseball game"
    "group couple duo team family band crew squad gathering member african american asian indian blonde king queen "
    "coach guide guard cook official judge lab pointer turkey chicken range tandem cycle auto pack disc disk plant "
    "greenery succulent baseball basketball football softball volleyball"
).split()


@dataclass(frozen=True)
class Mention:
    """Words of a text that name a kind of object."""

    text: str
    start: int
    end: int
    kind: str


class WordList:
    """The names of each kind of object. A name whose kind is None only hides the shorter names inside it."""

    def __init__(self, kinds: Mapping[str, str | None], source: str) -> None:
        # The published method's exceptions: a baby bird is no person, a home plate no plate, a train track no train.
        pairs = [(age, animal) for age in ("baby", "adult") for animal in _ANIMALS]
        pairs += [("passenger", "jet"), ("passenger", "train")]
        self._kinds = {**kinds, **{" ".join(pair): kinds.get(pair[1]) for pair in pairs}}
        self._kinds |= {"home plate": None, "train track": None, "toilet seat": kinds.get("toilet")}
        self._longest = max(len(name.split()) for name in self._kinds)
        self.signature = f"{source}@{digest(self._kinds)[:8]}"

    @classmethod
    def own(cls) -> "WordList":
        """Each noun of the lexicon whose first sense is one of COCO's kinds, or a kind of it."""
        known = lexicon()
        labels = {known.of_label(label)[-1].name: label for label in sorted(COCO_LABELS)}
        kinds = {
            name: next((labels[above] for above in senses[0].lineage if above in labels), None)
            for name, senses in known.senses.items()
            if name not in _TOO_AMBIGUOUS
        }
        return cls(kinds | {label: label for label in COCO_LABELS} | {"table": "dining table"}, "tellmore")

    @classmethod
    def read(cls, path: Path) -> "WordList":
        """A file like the authors' `synonyms.txt`: on each line a kind and its other names, between commas."""
        kinds: dict[str, str | None] = {}
        with open_text(path) as file:
            for line in lines_of(file, path):
                names = [
                    " ".join(words) for name in re.split("[,;\t]", normalize("NFC", line)) if (words := words_of(name))
                ]
                kinds |= dict.fromkeys(names, names[0]) if names else {}
        if not COCO_LABELS & set(kinds.values()):
            raise InputError(f"{path}: no line starts with one of COCO's kinds, as 'couch, sofa, settee' does")
        return cls(kinds, "file")

    def mentions(self, text: str) -> list[Mention]:
        """Every mention, repeated ones too. Beside a toilet, a seat is no chair."""
        found = list(self._names_in(text))
        has_toilet = any(mention.kind == "toilet" for mention in found)
        return [mention for mention in found if not (has_toilet and mention.text.lower() in ("seat", "seats"))]

    def _names_in(self, text: str) -> Iterator[Mention]:
        matches, at = list(WORD.finditer(text)), 0
        while at < len(matches):
            run = matches[at : at + 1]
            for match in matches[at + 1 : at + self._longest]:
                if text[run[-1].end() : match.start()].strip() not in ("", "-"):  # "hot, dog" is no name
                    break
                run.append(match)
            words = [match[0].lower() for match in run]
            names = (
                [*words[: last - 1], form] for last in range(len(run), 0, -1) for form in singulars(words[last - 1])
            )
            name = next((name for name in names if " ".join(name) in self._kinds), words[:1])
            if kind := self._kinds.get(" ".join(name)):
                start, end = run[0].start(), run[len(name) - 1].end()
                yield Mention(text[start:end], start, end, kind)
            at += len(name)


class Chair:
    """CHAIRs is the share of texts that name an absent kind. CHAIRi is the share of all mentions that do.

    A label is read as a text is, so it may be a synonym or a whole caption.
    """

    def __init__(self, labels: Sequence[Iterable[str]], synonyms: str | Path | None = None) -> None:
        self._words = WordList.own() if synonyms is None else WordList.read(user_path(synonyms))
        labels = checked_labels(labels)
        distinct = dict.fromkeys(label for row in labels for label in row)
        kinds_of = {label: {mention.kind for mention in self._words.mentions(label)} for label in distinct}
        if kinds_of and not any(kinds_of.values()):
            raise InputError(f"CHAIR knows none of the labels {some_of(kinds_of)}. It takes the names of COCO's kinds")
        self._present = [{kind for label in row for kind in kinds_of[label]} for row in labels]
        self._unknown = [label for label, kinds in kinds_of.items() if not kinds and len(label.split()) <= 2]

    def __call__(self, predictions: Texts) -> Measurement:
        mentions = [self._words.mentions(text) for text in predictions.strings]
        invented = [
            [mention for mention in found if mention.kind not in present]
            for found, present in zip(mentions, self._present, strict=True)
        ]
        statistics = {
            "chair_s": Statistics.mean([bool(found) for found in invented]),
            "chair_i": Statistics.ratio([len(found) for found in invented], [len(found) for found in mentions]),
        }
        notes = [f"CHAIR knows no kind for the labels {some_of(self._unknown)}."] if self._unknown else []
        settings = {
            "tok": "chair",
            "words": self._words.signature,
            "labels": digest(sorted(sorted(kinds) for kinds in self._present))[:8],
        }
        details = {"invented": [[vars(mention) for mention in found] for found in invented]}
        return Measurement(statistics, settings, tuple(notes), details)


def checked_labels(rows: Iterable[Iterable[str]]) -> list[list[str]]:
    """Each image's labels as a list of strings, or an `InputError`."""
    labels = [as_list(row, "an image's labels", 'as in ["dog", "couch"]') for row in rows]
    if wrong := [label for row in labels for label in row if not isinstance(label, str)]:
        raise InputError(f"a label must be the name of a kind, such as 'dog', not {wrong[0]!r:.60}")
    return labels
