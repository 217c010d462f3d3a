"""Parts of speech, as shares of all the tokens of each kind of text."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from tellmore.corpus.statistics.estimates import Estimate, estimate
from tellmore.discourse.pipeline import english
from tellmore.progress import progress
from tellmore.scoring.measurement import Statistics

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
    nlp, counts = english(), []
    others = [name for name in nlp.pipe_names if name not in ("tok2vec", "tagger")]
    with progress("Tagging parts of speech", len(texts)) as advance:
        for document in nlp.pipe(texts, disable=others, batch_size=128):
            counts.append(Counter(token.tag_ for token in document if not token.is_space))
            advance(1)
    lengths, totals = [tags.total() for tags in counts], Counter[str]()
    for tags in counts:
        totals.update(tags)
    shares = [
        Statistics.ratio([sum(tags[tag] for tag in group) for tags in counts], lengths) for group in GROUPS.values()
    ]
    groups = dict(zip(GROUPS, estimate(shares, seed), strict=True))
    return PartsOfSpeech(groups, {tag: count / totals.total() for tag, count in totals.most_common()})
