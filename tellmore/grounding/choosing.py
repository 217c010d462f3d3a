"""Giving each entity of a text its boxes. Different entities get different ones."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import cbrt, dist

import numpy as np
from scipy.optimize import linear_sum_assignment

from tellmore.grounding import boxes
from tellmore.grounding.entities import Entity
from tellmore.grounding.matching import ALIKE
from tellmore.lexicon import colours_in, words_of
from tellmore.records import Box, ImageObject

# The gains of the assignment. Prominence lies in 0..1, so each of these overrules it.
_ANY_BOX, _FURTHER_BOX, _A_STEP_OF_FIT, _PLACE, _COLOUR, _RELATION, _WORD = 400, 200, 20, 8, 3, 1.5, 1
_ANOTHER_THING = 100  # "another person" never takes a box that an earlier mention needs
_FIRST_CLAIM = 2  # where boxes run short, it is the later mention that goes without
_COLOUR_OF_CLOTHES = 0.3  # a person's box has many colours
_LEAST_SHARE = 0.2  # "people" leaves out those in the background, whose box is below this share of the largest
_MIN_ATTRIBUTE_SCORE = 0.1
_PLACES: dict[str, Callable[[Box], float]] = {
    "left": lambda box: 1 - boxes.centre(box)[0],
    "right": lambda box: boxes.centre(box)[0],
    "middle": lambda box: 1 - 2 * abs(boxes.centre(box)[0] - 0.5),
    "top": lambda box: 1 - boxes.centre(box)[1],
    "bottom": lambda box: boxes.centre(box)[1],
    "near": lambda box: box[3],
    "far": lambda box: 1 - box[3],
}


def choose(
    fits: Mapping[Entity, Mapping[int, float]], objects: Mapping[int, ImageObject]
) -> dict[Entity, tuple[int, ...]]:
    """Gives each entity its objects.

    `fits` has the entities in the order of their first mention, and for each how well the objects that it could name
    fit it. A plural without a number takes the best of them, and those that fit better than `ALIKE`.
    """
    entities = list(fits)
    chooser = _Chooser(objects, fits)
    chosen = chooser.share_out(
        [entity for entity in entities if entity.group is None and not entity.parts], set(objects)
    )
    takers: dict[Entity, list[Entity]] = defaultdict(list)
    for entity in entities:
        for other in entity.may_be:
            takers[other].append(entity)
    for entity in entities:
        if entity.parts:
            chosen[entity] = list({index for part in entity.parts for index in chosen.get(part, ())})
        # The box may have gone to the later of two that may be one, as to the oven in "a stove with an oven".
        same = [*entity.may_be, *takers[entity]]
        if not chosen.get(entity) and same:
            theirs = {index for other in same for index in chosen.get(other, ())}
            chosen |= chooser.share_out([entity], theirs)
        if members := [other for other in entities if other.group is entity]:
            chosen |= chooser.share_out(members, set(chosen.get(entity, ())))
        if not chosen.get(entity) and entity.group is not None:  # more members than boxes: some are meant twice
            chosen |= chooser.share_out([entity], set(chosen.get(entity.group, ())))
    return {entity: tuple(sorted(chosen.get(entity, ()))) for entity in entities}


class _Chooser:
    def __init__(self, objects: Mapping[int, ImageObject], fits: Mapping[Entity, Mapping[int, float]]) -> None:
        self.objects, self.fits = objects, fits

    def share_out(self, entities: Sequence[Entity], free: set[int]) -> dict[Entity, list[int]]:
        """The best assignment of single things and counted ones. Bare plurals then take what is left of their kind."""
        chosen: dict[Entity, list[int]] = {entity: [] for entity in entities}
        slots = [
            (entity, turn)
            for entity in entities
            for turn in range(min(entity.count or 1, len(free & self.fits[entity].keys())))
        ]
        if not slots:
            return chosen
        columns = sorted(free)
        gain = {entity: self._gains(entity, rank, columns) for rank, entity in enumerate(entities)}
        table = np.array([gain[entity] + _gain_of_a_box(entity, turn) for entity, turn in slots])
        fitting = ~np.isnan(table)
        table += _FIRST_CLAIM * (fitting & (fitting.cumsum(axis=0) == 1)).any(axis=1, keepdims=True)
        for row, column in zip(*linear_sum_assignment(np.nan_to_num(table), maximize=True), strict=True):
            if not np.isnan(table[row, column]):
                chosen[slots[row][0]].append(columns[column])
        free = free - {index for some in chosen.values() for index in some}
        for entity in entities:
            if entity.count is None and chosen[entity]:
                chosen[entity] += self._more_like(entity, chosen[entity][0], free)
                free -= set(chosen[entity])
        return chosen

    def _gains(self, entity: Entity, rank: int, columns: Sequence[int]) -> np.ndarray:
        fits, weight = self.fits[entity], _wish_for_prominence(entity) / (1 + 0.05 * rank)
        return np.array(
            [
                _A_STEP_OF_FIT * fits[index]
                + weight * _prominence(self.objects[index])
                + self._agreement(entity, index)
                if index in fits
                else np.nan
                for index in columns
            ]
        )

    def _agreement(self, entity: Entity, index: int) -> float:
        item, cues = self.objects[index], entity.cues
        gain = _PLACE * sum(_PLACES[place](item.box) for place in cues.places)
        gain += _WORD * sum(word in cues.words for word in _plain_words(item))
        if cues.colours and (colours := colours_in(_attribute(item))):
            weight = _COLOUR_OF_CLOTHES if entity.is_a("person") else _COLOUR
            gain += weight * item.attribute_score**2 * (2 * len(colours & cues.colours) / len(colours) - 1)
        for relation, other, is_subject in entity.relations:
            others = [self.objects[at].box for at in self.fits[other] if at != index]
            pairs = [(item.box, box) if is_subject else (box, item.box) for box in others]
            gain += _RELATION * any(boxes.holds(relation, *pair) for pair in pairs)
        return gain

    def _more_like(self, entity: Entity, first: int, free: set[int]) -> list[int]:
        fits, cues, model = self.fits[entity], entity.cues, self.objects[first]
        others = [index for index in free if index in fits and (fits[index] > ALIKE or fits[first] == ALIKE)]
        if cues.colours & colours_in(_attribute(model)):
            others = [index for index in others if not _has_other_colour(self.objects[index], cues.colours)]
        for place in cues.places & {"left", "right"}:
            others = [index for index in others if _PLACES[place](self.objects[index].box) >= 0.5]
        others.sort(key=lambda index: (-boxes.area(self.objects[index].box), index))
        least = _LEAST_SHARE * boxes.area(model.box) if entity.is_a("person") else 0
        return others[:1] + [index for index in others[1:] if boxes.area(self.objects[index].box) >= least]


def _gain_of_a_box(entity: Entity, turn: int) -> float:
    return _ANOTHER_THING / (1 + turn) if entity.further else _FURTHER_BOX if turn else _ANY_BOX


def _prominence(item: ImageObject) -> float:
    """People write about what is large, clear and central."""
    return cbrt(boxes.area(item.box)) * item.score * (1 - dist(boxes.centre(item.box), (0.5, 0.5)))


def _wish_for_prominence(entity: Entity) -> float:
    """A little girl is still the subject of her photograph, so she only yields the larger box to an adult."""
    size = entity.cues.size
    if size == "smaller" or (size == "small" and not entity.is_a("person")):
        return -1
    if entity.count is None:
        return 0.3
    return 0.5 if entity.is_a("child") or size == "small" else 2 if size == "large" else 1


def _attribute(item: ImageObject) -> str:
    return item.attribute if item.attribute and item.attribute_score >= _MIN_ATTRIBUTE_SCORE else ""


def _plain_words(item: ImageObject) -> set[str]:
    """Those of its label and attribute, such as "wooden", that are no colours."""
    return {word for word in words_of(f"{item.label} {_attribute(item)}") if word != "and" and not colours_in(word)}


def _has_other_colour(item: ImageObject, wanted: frozenset[str]) -> bool:
    colours = colours_in(_attribute(item))
    return bool(colours) and not colours & wanted
