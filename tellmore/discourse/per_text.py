"""The grounded measures of single texts, such as those that people have rated."""

from collections.abc import Collection, Sequence

from tellmore.discourse.measures import mean, sentence_dice
from tellmore.discourse.rates import grounding_rates, structure_rates
from tellmore.grounding.linkers import Linker, link_by_image, load_linker
from tellmore.grounding.links import LinkedText
from tellmore.records import ImageObject, Text
from tellmore.scoring.catalogue import TABLE

TEXT_MEASURES = tuple(name for name, metric in TABLE.items() if "linker" in metric.needs)
"""The names of the measures that `text_measures` computes.

`order_agreement` and the two Dice measures need references. All but `order_agreement`, `new_mention_rate` and
`head_noun_dice` need objects. Lower is better for the two about hallucination."""


def text_measures(
    texts: Sequence[Text],
    references: Sequence[Sequence[Text]],
    objects: Sequence[Sequence[ImageObject] | None],
    *,
    linker: Linker | None = None,
    vocabulary: Collection[str] | None = None,
) -> dict[str, list[float | None]]:
    """Computes each of `TEXT_MEASURES` for each text, with None where it is undefined.

    A text's list of references may be empty.
    """
    rows = [[text, *others] for text, others in zip(texts, references, strict=True)]
    return measure_linked(link_by_image(linker or load_linker(), rows, objects, vocabulary))


def measure_linked(linked: Sequence[Sequence[LinkedText]]) -> dict[str, list[float | None]]:
    """`text_measures` for rows that are linked already. Each row is a text followed by its references."""
    own, people = [row[:1] for row in linked], [row[1:] for row in linked]
    return {
        **grounding_rates(own).rows,
        **structure_rates(own, people).rows,
        "discourse_dice": [_mean_dice(row[0], row[1:], by_head=False) for row in linked],
        "head_noun_dice": [_mean_dice(row[0], row[1:], by_head=True) for row in linked],
    }


def _mean_dice(text: LinkedText, references: Sequence[LinkedText], by_head: bool) -> float | None:
    return mean(value for reference in references for value in sentence_dice(text, reference, by_head))
