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

from collections.abc import Collection, Sequence

from tellmore.grounding.choosing import choose
from tellmore.grounding.entities import resolve
from tellmore.grounding.links import MIN_SCORE, Link, LinkedText
from tellmore.grounding.matching import MIN_COSINE, Matcher
from tellmore.grounding.mentions import Reading, Role, read_sentence
from tellmore.grounding.parsing import Sentences, parser_name
from tellmore.grounding.phrases import attributes_of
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
        rows = list(zip(texts, self._sentences.of(texts), objects, strict=True))
        self._matcher.learn(
            {kind for _, read, some in rows if some for one in read for said in one.mentions for kind in said.senses},
            {item.label for some in objects for item in some or ()},
        )
        return [self._link(*row, known, min_score) for row in rows]

    def _link(
        self,
        text: Text,
        readings: Sequence[Reading],
        objects: Sequence[ImageObject] | None,
        known: Vocabulary,
        min_score: float,
    ) -> LinkedText:
        by_sentence = resolve(readings)
        entities = list(dict.fromkeys(entity for some in by_sentence for entity in some if entity is not None))
        present = {index: item for index, item in enumerate(objects or ()) if item.score >= min_score}
        chosen = choose(entities, present, self._matcher.fit)
        links: list[Link] = []
        pronouns: list[Link] = []
        set_aside, met = [], set()
        for position, ((offset, _), reading, some) in enumerate(zip(text.spans, readings, by_sentence, strict=True)):
            set_aside += [mention.phrase.placed(position, offset) for mention in reading.set_aside]
            for mention, entity in zip(reading.mentions, some, strict=True):
                phrase = mention.phrase.placed(position, offset)
                if entity is None:
                    set_aside += [phrase] * (mention.role is Role.PICTURE)
                    continue
                checkable = known.knows(entity.senses) and mention.claimed
                again = entity in met or bool(entity.may_be or entity.parts or entity.group)
                kind, attributes = entity.senses[0].name, attributes_of(phrase)
                link = Link(phrase, chosen[entity], kind, checkable, again, mention.count, attributes)
                (pronouns if mention.role in (Role.PRONOUN, Role.SUBSTITUTE) else links).append(link)
                met.add(entity)
        seen = None if objects is None else tuple(objects)
        return LinkedText(
            text, tuple(links), seen, tuple(pronouns), tuple(sorted(set_aside, key=lambda one: one.start)), min_score
        )
