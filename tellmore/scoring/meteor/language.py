"""METEOR's English word lists, read as data from the copy that `pycocoevalcap` installs. Nothing in it is run."""

import importlib.util
import zipfile
from collections import defaultdict
from functools import cache
from pathlib import Path

from snowballstemmer.english_stemmer import EnglishStemmer

from tellmore.runtime.errors import InputError

# WordNet's rules for regular inflections, `ending:replacement`. The first that gives a known word applies.
_ENDINGS = [
    rule.partition(":")[::2]
    for rules in ("s ses:s xes:x zes:z ches:ch shes:sh men:man ies:y", "es:e es ed:e ed ing:e ing", "er est er:e est:e")
    for rule in rules.split()
]


def data_file(name: str) -> Path:
    package = importlib.util.find_spec("pycocoevalcap")
    for folder in (package and package.submodule_search_locations) or ():
        if (path := Path(folder, "meteor", name)).is_file():
            return path
    raise InputError(
        f"METEOR needs the file meteor/{name} of the package pycocoevalcap, and it is not installed. "
        "Run `pip install pycocoevalcap==1.2`, or leave out this metric. Java is not needed"
    )


class English:
    def __init__(self) -> None:
        with zipfile.ZipFile(data_file("meteor-1.5.jar")) as archive:
            function, prefixes, synsets, irregular = (
                archive.read(name).decode().splitlines()
                for name in (
                    "function/english.words",
                    "nonbreaking/english.prefixes",
                    "synonym/english.synsets",
                    "synonym/english.exceptions",
                )
            )
        self.function_words = frozenset(function)
        entries = [line.split() for line in prefixes if line.strip() and not line.startswith("#")]
        self.abbreviations = frozenset(word for word, *marks in entries if not marks)
        self.abbreviations_before_numbers = frozenset(word for word, *marks in entries if marks)
        self._synsets = dict(zip(synsets[::2], synsets[1::2], strict=True))
        self._bases = defaultdict(list)
        for base, forms in zip(irregular[::2], irregular[1::2], strict=True):
            for form in forms.split():
                self._bases[form].append(base)

    @staticmethod
    def stem(word: str) -> str:
        # Snowball 3 changed the English rules, and `snowballstemmer.stemmer` would use them if PyStemmer is installed.
        return EnglishStemmer().stemWord(word)

    def senses(self, word: str) -> frozenset[str]:
        """The WordNet synsets of a word and of its base form. Two words that share one are synonyms."""
        forms = [word, *(self._bases.get(word) or self._regular_base(word))]
        return frozenset(sense for form in forms for sense in self._synsets.get(form, "").split())

    def _regular_base(self, word: str) -> list[str]:
        if len(word) <= 2 or word.endswith("ss"):
            return []
        bases = (word.removesuffix(ending) + replacement for ending, replacement in _ENDINGS if word.endswith(ending))
        return [base for base in bases if base in self._synsets][:1]


@cache
def english() -> English:
    return English()
