"""What a noun is a kind of, from `kinds.txt`."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.resources import files

COCO_LABELS = frozenset(
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,"
    "cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,"
    "potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,"
    "refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush".split(",")
)
_IRREGULAR = {
    "people": "person",
    "children": "child",
    "grandchildren": "grandchild",
    "schoolchildren": "schoolchild",
    "passersby": "passerby",
    "geese": "goose",
    "mice": "mouse",
    "oxen": "ox",
    "feet": "foot",
    "teeth": "tooth",
    "cacti": "cactus",
}
_ENDINGS = (("ies", "y"), ("s", ""), ("es", ""), ("ves", "f"), ("ves", "fe"), ("men", "man"))
_LONGEST_NAME = 3
_BETWEEN_NAMES = r"[,;(/]"
WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Kind:
    """A kind of thing. A noun that the lexicon lacks is a kind of its own, with no parent."""

    name: str
    parent: "Kind | None" = field(default=None, compare=False, repr=False)
    words: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @cached_property
    def lineage(self) -> tuple[str, ...]:
        """Its name, and the names of all that it is a kind of."""
        return (self.name, *(self.parent.lineage if self.parent else ()))

    def is_a(self, name: str) -> bool:
        return name in self.lineage


@dataclass(frozen=True)
class Entry:
    """A name in the lexicon, as some words spell it. `length` counts those words."""

    name: str
    kinds: tuple[Kind, ...]
    plural: bool
    length: int


class Lexicon:
    """The nouns that tellmore knows, and what each is a kind of."""

    def __init__(self, text: str) -> None:
        self.digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        self.kinds: dict[str, Kind] = {}
        self.senses: dict[str, tuple[Kind, ...]] = {}
        self._pairs: set[tuple[str, str, str]] = set()
        above: list[Kind | None] = [None]
        for line in re.sub(r"(?<=[,:])\n +", " ", re.sub(r"(?m)^#.*", "", text)).splitlines():
            if pairs := re.fullmatch(r"(.+) ([~+]) (.+)", line):
                first, sign = pairs[1], pairs[2]
                self._pairs |= {
                    (sign, *pair) for other in pairs[3].split(", ") for pair in ((first, other), (other, first))
                }
            elif line:
                del above[(len(line) - len(line.lstrip())) // 2 + 1 :]
                own, _, narrower = line.partition(":")
                above.append(self._add(own.split(","), above[-1]) if own.strip() else above[-1])
                for names in narrower.split(",") if narrower else ():
                    self._add(names.split("/"), above[-1])

    def _add(self, names: Sequence[str], parent: Kind | None) -> Kind:
        words = tuple(" ".join(words_of(name)) for name in names)
        if words[0] in self.kinds:
            raise ValueError(f"two kinds are named {words[0]!r}")
        kind = self.kinds[words[0]] = Kind(words[0], parent, words)
        for word in words:
            self.senses[word] = (*self.senses.get(word, ()), kind)
        return kind

    def look_up(self, words: Sequence[str]) -> Entry | None:
        """The longest name that the words end in: "a hot dog" is no dog, and "a bed lamp" is a lamp."""
        for length in range(min(len(words), _LONGEST_NAME), 0, -1):
            for last in singulars(words[-1]):
                if kinds := self.senses.get(name := " ".join([*words[-length:-1], last])):
                    return Entry(name, kinds, last != words[-1], length)
        return None

    def of_label(self, label: str) -> tuple[Kind, ...]:
        """The kinds that a detector's label may mean. Some list several names: `"refrigerator,fridge"`."""
        names = [words for name in re.split(_BETWEEN_NAMES, label) if (words := words_of(name))]
        entry = next((entry for words in names if (entry := self.look_up(words))), None)
        return entry.kinds if entry else (Kind(stem(names[0][-1]) if names else label),)

    def alike(self, first: Kind, second: Kind) -> bool:
        """Whether detectors and writers mix the two up, as they do a stool and a chair."""
        return any(("~", ours, theirs) in self._pairs for ours in first.lineage for theirs in second.lineage)

    def share_a_box(self, first: Kind, second: Kind) -> bool:
        """Whether a detector sees the two as one object, as it does a bed and its mattress."""
        return ("+", first.name, second.name) in self._pairs

    def synonyms(self, label: str) -> list[str]:
        """A label, and the other words for its own kind."""
        own, kind = " ".join(words_of(re.split(_BETWEEN_NAMES, label)[0])), self.of_label(label)[-1]
        roles = kind.is_a("person") and kind.name != "person"  # a "father" is a man, but a man need not be one
        others = [word for word in kind.words if self.senses[word] == (kind,) and not roles]
        return [name for name in dict.fromkeys((own, *others)) if name]

    def narrower_words(self, label: str) -> list[str]:
        """Every word that can only mean the label's kind or a kind of it."""
        meant = self.of_label(label)[-1].name
        return [name for name, kinds in self.senses.items() if all(kind.is_a(meant) for kind in kinds)]


@cache
def lexicon() -> Lexicon:
    """Loads tellmore's own lexicon, once."""
    return Lexicon((files("tellmore.lexicon") / "kinds.txt").read_text(encoding="utf-8"))


def words_of(text: str) -> list[str]:
    """Splits a text into words in lower case."""
    return WORD.findall(text.lower())


def singulars(word: str) -> Iterator[str]:
    """The word itself, and then each singular that it could be the plural of."""
    yield word
    if word in _IRREGULAR:
        yield _IRREGULAR[word]
    elif not word.endswith("ss"):
        yield from (word[: -len(ending)] + singular for ending, singular in _ENDINGS if word.endswith(ending))


def stem(word: str) -> str:
    """One form for the singular and the plural of a noun that the lexicon lacks."""
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return re.sub(r"(?<=ch|sh|ss|.x)es$|(?<![su])s$", "", word) or word
