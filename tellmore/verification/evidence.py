"""The evidence for each form of claim: the judge's answers, the detector's scores, and where the boxes lie.

A small judge says yes too readily, so a colour, a count or a relation is also set against its rivals. It cannot tell
left from right at all, so only the boxes decide that.
"""

from collections.abc import Callable, Iterator, Mapping
from math import log

import numpy as np
from scipy.special import logsumexp

from tellmore.backends.interface import Question
from tellmore.features.phrase_detector import Search
from tellmore.grounding.boxes import centre
from tellmore.grounding.claims import Claim, counted
from tellmore.grounding.things import NUMBERS, Thing
from tellmore.lexicon import COLOURS, colours_in
from tellmore.records import Box
from tellmore.verification.judge import Answers

_COLOUR_WORDS = (*COLOURS, "gray", "silver", "gold", "tan")
_OPPOSITES = {
    **dict.fromkeys(("on", "on top of", "atop", "over"), "under"),
    **dict.fromkeys(("under", "underneath", "beneath"), "on"),
    **dict.fromkeys(("near", "next to", "beside", "by", "close to"), "far from"),
    **dict.fromkeys(("in", "inside"), "outside"),
    "above": "below",
    "below": "above",
    "behind": "in front of",
    "in front of": "behind",
    "into": "out of",
    "out of": "into",
    "up": "down",
    "down": "up",
    "outside": "inside",
    "far from": "near",
}
_HIGHER = {
    **dict.fromkeys(("on", "on top of", "atop", "above", "over"), 1),
    **dict.fromkeys(("under", "underneath", "beneath", "below"), -1),
}
_NEARER = {"in front of": 1, "behind": -1}
_CLEAR_OFFSET = 0.2  # of the image; a larger one is no more telling
_STRONG_SHARE = 0.4  # of the best box's score
_NOISE = 0.01  # the detector's score for a thing that is absent

Evidence = dict[str, float]


def questions(claim: Claim) -> dict[str, Question]:
    """What the judge is asked about a claim, by the role of the answer."""
    asked = {} if claim.form == "side" else {"claim": _yes_or_no(claim.question)}
    if claim.form == "colour":
        name, verb = claim.things[0].name, claim.things[0].verb
        asked["rivals"] = Question(f"What color {verb} the {name}?", _COLOUR_WORDS, f"The {name} {verb}")
    elif claim.form == "count":
        asked["rivals"] = Question(f"How many {counted(claim)} are there?", NUMBERS, "There are")
    elif claim.form == "relation" and claim.value in _OPPOSITES:
        asked["rivals"] = _yes_or_no(claim.question.replace(f" {claim.value} the ", f" {_OPPOSITES[claim.value]} the "))
    return asked


def phrases(claim: Claim) -> Iterator[str]:
    """What the detector is asked for."""
    for thing in claim.things:
        yield from (thing.query, thing.name)
        if claim.form in ("colour", "attribute") and claim.value:
            yield f"{claim.value} {thing.name}"


def gather(claim: Claim, answers: Answers, search: Search) -> Evidence:
    """Each piece of evidence by its name in the calibration. All are larger for a claim that is more likely true."""
    own = {role: answers[question] for role, question in questions(claim).items()}
    found = {"judge": _log_odds(own["claim"])} if "claim" in own else {}
    return found | (_BY_FORM[claim.form](claim, own, search) if claim.form in _BY_FORM else {})


_Own = Mapping[str, Mapping[str, float]]


def _object(claim: Claim, answers: _Own, search: Search) -> Evidence:
    return {"detector": log(search(claim.things[0].query)[0].score + _NOISE)}


def _attribute(claim: Claim, answers: _Own, search: Search) -> Evidence:
    """Whether the detector finds the thing better with the attribute than without."""
    if not claim.value:
        return {"detector": 0}
    name = claim.things[0].name
    described, plain = (search(phrase)[0].score for phrase in (f"{claim.value} {name}", name))
    return {"detector": log((described + _NOISE / 10) / (plain + _NOISE / 10))}


def _colour(claim: Claim, answers: _Own, search: Search) -> Evidence:
    named = colours_in(claim.value)
    return {
        "rivals": _share(answers["rivals"], lambda word: bool(colours_in(word) & named)),
        **_attribute(claim, answers, search),
    }


def _count(claim: Claim, answers: _Own, search: Search) -> Evidence:
    """The detector's part is how well it sees the last of the things that are counted."""
    scores = [*(found.score for found in search(claim.things[0].query, claim.things[0].name)), *[0.0] * len(NUMBERS)]
    last = scores[NUMBERS.index(claim.value)]
    return {"rivals": _share(answers["rivals"], claim.value.__eq__), "detector": log(last / (scores[0] + 1e-9) + 0.02)}


def _relation(claim: Claim, answers: _Own, search: Search) -> Evidence:
    """What is nearer reaches further down the image."""
    subject, landmark = (_strong_boxes(thing, search)[0] for thing in claim.things)
    return {
        "rivals": _log_odds(answers["claim"]) - _log_odds(answers["rivals"]) if "rivals" in answers else 0,
        "height": _HIGHER.get(claim.value, 0) * _offset(centre(landmark)[1] - centre(subject)[1]),
        "depth": _NEARER.get(claim.value, 0) * _offset(subject[3] - landmark[3]),
    }


def _side(claim: Claim, answers: _Own, search: Search) -> Evidence:
    """Left and right are the viewer's. Of several things of the kind, any may be meant."""
    middle = centre(_strong_boxes(claim.things[1], search)[0])[0] if claim.things[1:] else 0.5
    sign = 1 if "right" in claim.value else -1
    offsets = [_offset(sign * (centre(box)[0] - middle)) for box in _strong_boxes(claim.things[0], search)]
    return {"best_box": offsets[0], "any_box": max(offsets)}


_BY_FORM: dict[str, Callable[[Claim, _Own, Search], Evidence]] = {
    "object": _object,
    "attribute": _attribute,
    "colour": _colour,
    "count": _count,
    "relation": _relation,
    "side": _side,
}


def _yes_or_no(question: str) -> Question:
    return Question(f"{question}\nAnswer yes or no.")


def _log_odds(answer: Mapping[str, float]) -> float:
    return answer["yes"] - answer["no"]


def _share(answer: Mapping[str, float], agrees: Callable[[str], bool]) -> float:
    """The log of the probability of the words that agree with the claim, among all the rivals."""
    return float(logsumexp([score for word, score in answer.items() if agrees(word)]) - logsumexp([*answer.values()]))


def _strong_boxes(thing: Thing, search: Search) -> list[Box]:
    found = search(thing.query, thing.name)
    return [detection.box for detection in found if detection.score >= _STRONG_SHARE * found[0].score]


def _offset(distance: float) -> float:
    return float(np.clip(distance / _CLEAR_OFFSET, -1, 1))
