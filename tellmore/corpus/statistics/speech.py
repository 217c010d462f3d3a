"""Parts of speech, as shares of all the tokens of each kind of text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tellmore.corpus.statistics.estimates import Estimate, estimate
from tellmore.features.cache import Cache
from tellmore.grounding.spacy_model import english
from tellmore.runtime.progress import progress
from tellmore.runtime.storage import digest
from tellmore.scoring.measurement import Statistics

_CHUNK = 1024
GROUPS = {
    "proper_nouns": ("NNP", "NNPS"),
    "nouns": ("NN", "NNS"),
    "adjectives": ("JJ", "JJR", "JJS"),
    "verbs": ("VB", "VBD", "VBG", "VBN", "VBP", "VBZ"),
    "pronouns": ("PRP", "PRP$"),
    "determiners": ("DT",),
}


@dataclass(frozen=True)
class PartsOfSpeech:
    """`groups` are those of the paper's Figure 7 and the determiners; `tags` are all Penn Treebank tags."""

    groups: dict[str, Estimate]
    tags: dict[str, float]


def parts_of_speech(texts: Sequence[str], seed: int) -> PartsOfSpeech:
    totals, lengths, in_groups = Counter[str](), [], []
    for tags in _tags(texts):
        totals.update(tags)
        lengths.append(len(tags))
        in_groups.append([sum(tag in group for tag in tags) for group in GROUPS.values()])
    shares = [Statistics.ratio(counts, lengths) for counts in zip(*in_groups, strict=True)]
    groups = dict(zip(GROUPS, estimate(shares, seed), strict=True))
    return PartsOfSpeech(groups, {tag: count / totals.total() for tag, count in totals.most_common()})


def _tags(texts: Sequence[str]) -> Iterator[list[str]]:
    """Those of each text, through the cache, so that a stopped job keeps them."""
    nlp = english()
    cache = Cache("parts-of-speech", {key: nlp.meta[key] for key in ("name", "version")})
    others = [name for name in nlp.pipe_names if name not in ("tok2vec", "tagger")]
    with progress("Tagging parts of speech", len(texts)) as advance:
        for start in range(0, len(texts), _CHUNK):
            chunk = texts[start : start + _CHUNK]
            if (tagged := cache.read_json(key := digest(chunk))) is None:
                documents = nlp.pipe(chunk, disable=others, batch_size=128)
                tagged = [" ".join(token.tag_ for token in one if not token.is_space) for one in documents]
                cache.write_json(key, tagged)
            yield from map(str.split, tagged)
            advance(len(chunk))
