"""tellmore's own linker: a phrase names the objects of the kind that its head noun is.

1. Phrases are spaCy's noun chunks, mended where captions mislead the parser ("a man surfs", "a bathroom sink").
   "A group of people" is one phrase. See `chunks`.
2. The head noun decides what a phrase can name, through the lexicon: "a bed lamp" is no bed. A word that the lexicon
   lacks matches its own label, a word that it misspells, or a close synonym by the embeddings. See `matching`.
3. Mentions of one thing are joined: "the chair" after "a chair", "it", "she", "they", "the left one". "Another chair"
   and "the other" are different things. See `entities`.
4. Boxes are shared out so that different things get different ones. Number says how many. Side, colour, size, other
   attributes and stated relations choose among several, and otherwise the large, sure and central box wins. See
   `choosing`.
"""

from collections.abc import Collection, Mapping, Sequence

from tellmore.grounding.choosing import choose
from tellmore.grounding.entities import Entity
from tellmore.grounding.links import MIN_SCORE, LinkedText
from tellmore.grounding.matching import MIN_COSINE, Matcher
from tellmore.grounding.mentions import read_sentence
from tellmore.grounding.parsing import Sentences, parser_name
from tellmore.grounding.reading import ReadText
from tellmore.grounding.vocabulary import Vocabulary, likely_labels
from tellmore.lexicon import lexicon
from tellmore.records import ImageObject, Text
from tellmore.scoring.embeddings import SentenceEncoder


class KindLinker:
    """Reads each sentence, works out which mentions are about one thing, and then shares the boxes out."""

    reads_pixel_colours = True

    def __init__(self, encoder: SentenceEncoder) -> None:
        self.encoder, self._sentences, self._matcher = encoder, Sentences(read_sentence), Matcher(encoder)

    def record(self) -> dict[str, object]:
        return {
            "name": "kinds",
            "parser": parser_name(),
            "lexicon": lexicon().digest,
            "embedding_model": self.encoder.name,
            "embedding_revision": self.encoder.revision,
            "min_cosine": MIN_COSINE,
        }

    def link(
        self,
        texts: Sequence[Text],
        objects: Sequence[Sequence[ImageObject] | None],
        vocabulary: Collection[str] | None = None,
        min_score: float = MIN_SCORE,
    ) -> list[LinkedText]:
        known = Vocabulary(likely_labels(objects) if vocabulary is None else vocabulary)
        read = [ReadText(*pair) for pair in zip(texts, self._sentences.of(texts), strict=True)]
        rows = list(zip(read, objects, strict=True))
        self._matcher.learn(
            {kind for text, found in rows if found for entity in text.first_mentions for kind in entity.senses},
            {item.label for found in objects for item in found or ()},
        )
        linked = []
        for text, found in rows:
            present = {index: item for index, item in enumerate(found or ()) if item.score >= min_score}
            chosen = choose({entity: self._fits(entity, present) for entity in text.first_mentions}, present)
            linked.append(text.linked(chosen, found, lambda entity: known.knows(entity.senses), min_score))
        return linked

    def _fits(self, entity: Entity, objects: Mapping[int, ImageObject]) -> dict[int, int]:
        return {index: fit for index, item in objects.items() if (fit := self._matcher.fit(entity.senses, item.label))}
