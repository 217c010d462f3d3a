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
_WORD = re.compile(r"[^\W_]+")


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
    def __init__(self, text: str) -> None:
        self.digest = hashlib.sha256(text.encode()).hexdigest()[:12]
        self.kinds: dict[str, Kind] = {}
        self.senses: dict[str, tuple[Kind, ...]] = {}
        self._alike: dict[str, set[str]] = {}
        above: list[Kind] = []
        for line in re.sub(r",\n\s*", ", ", text).splitlines():
            if " ~ " in line and not line.startswith("#"):
                first, others = line.split(" ~ ")
                for other in others.split(", "):
                    self._alike.setdefault(first, set()).add(other)
                    self._alike.setdefault(other, set()).add(first)
            elif line and not line.startswith("#"):
                del above[(len(line) - len(line.lstrip())) // 2 :]
                names = tuple(dict.fromkeys(" ".join(words_of(name)) for name in line.split(",")))
                kind = self.kinds[names[0]] = Kind(names[0], above[-1] if above else None, names)
                above.append(kind)
                for name in names:
                    self.senses[name] = (*self.senses.get(name, ()), kind)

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
        return any(second.is_a(other) for name in first.lineage for other in self._alike.get(name, ()))

    def names_for(self, label: str) -> list[str]:
        """A label, and the words that mean it or a kind of it and nothing else."""
        own = " ".join(words_of(re.split(_BETWEEN_NAMES, label)[0]))
        meant = self.of_label(label)[0].name
        others = [name for name, kinds in self.senses.items() if all(kind.is_a(meant) for kind in kinds)]
        return [name for name in dict.fromkeys((own, *others)) if name]


@cache
def lexicon() -> Lexicon:
    return Lexicon((files("tellmore.lexicon") / "kinds.txt").read_text(encoding="utf-8"))


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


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
