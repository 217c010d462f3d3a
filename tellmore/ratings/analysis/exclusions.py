"""The exclusion rules of Concadia's appendix C.3, applied in its order."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

from rapidfuzz.distance import OSA

from tellmore.ratings.analysis.table import Item, Ratings, Trial
from tellmore.ratings.columns import flag, is_missing, is_yes
from tellmore.ratings.design import nfc
from tellmore.runtime.errors import some_of

_MOST_UNRELATED = Fraction(4, 5)
_ENGLISH = ("en", "eng", "engl", "inglés", "ingles", "inglês", "inglese", "anglais", "engels")
RULES = {
    "rejected": "Assignments that were rejected on Mechanical Turk",
    "unfinished": "Participants who did not reach the closing questions",
    "language": "Participants without English as a native language",
    "understanding": "Participants who did not say that they did the task correctly",
    "attention": "Participants who failed an attention check",
    "mostly_unrelated": "Participants who ticked “unrelated” in over 80% of their trials",
    "attention_trials": "The attention checks themselves",
    "unrelated_trials": "Trials in which “unrelated” was ticked",
    "unrelated_items": "Texts that over 80% of their raters found unrelated",
}
_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Exclusion:
    """What one rule removed, after the rules before it. `applied` is false if the table lacks the rule's column."""

    rule: str
    applied: bool
    participants: list[str]
    items: int
    trials: int


@dataclass(frozen=True)
class Screened:
    """The trials after the exclusions.

    `judged` are all trials of the remaining participants but the attention checks, and `kept` are those whose ratings
    are analysed.
    """

    exclusions: list[Exclusion]
    judged: list[Trial]
    kept: list[Trial]


def grouped(trials: Iterable[Trial], key: Callable[[Trial], _Key]) -> dict[_Key, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def rated_items(trials: Iterable[Trial], criterion: str) -> dict[Item, list[Trial]]:
    """The trials that have a rating of `criterion`, by item."""
    return grouped((trial for trial in trials if criterion in trial.ratings), lambda trial: trial.item)


def screen(ratings: Ratings, exclude: bool = True) -> Screened:
    """Apply the exclusion rules. Without `exclude`, only attention checks and "unrelated" trials are removed."""
    trials, roles = list(ratings.trials), ratings.roles
    exclusions = []

    def remove(rule: str, applied: bool, gone: Sequence[Trial], people: Sequence[str] = (), items: int = 0) -> None:
        removed = set(gone)
        trials[:] = [trial for trial in trials if trial not in removed]
        exclusions.append(Exclusion(rule, applied, list(people), items, len(gone)))

    applied = exclude and "status" in roles
    rejected = [trial for trial in trials if applied and _answer([trial], roles["status"]) == "rejected"]
    remove("rejected", applied, rejected)
    for rule, (possible, fails) in _participant_rules(ratings).items():
        applied = exclude and possible and any(trial.participant for trial in ratings.trials)
        people = grouped(trials, lambda trial: trial.participant)
        failing = {name: own for name, own in people.items() if applied and name and fails(own)}
        remove(rule, applied, [trial for own in failing.values() for trial in own], list(failing))
    checks = [trial for trial in trials if trial.item.is_check]
    remove("attention_trials", any(trial.item.is_check for trial in ratings.trials), checks)
    judged, applied = list(trials), exclude and "unrelated" in roles
    remove("unrelated_trials", "unrelated" in roles, [trial for trial in trials if trial.unrelated])
    by_item = grouped(judged, lambda trial: trial.item)
    items = {item for item, own in by_item.items() if applied and _mostly_unrelated(own)}
    remove("unrelated_items", applied, [trial for trial in trials if trial.item in items], items=len(items))
    return Screened(exclusions, judged, trials)


def exclusion_notes(ratings: Ratings, screened: Screened) -> Iterator[str]:
    """Say where the rules on language and understanding could not judge a participant."""
    applied = {exclusion.rule for exclusion in screened.exclusions if exclusion.applied}
    people = grouped(screened.judged, lambda trial: trial.participant)
    for rule, role in (("language", "languages"), ("understanding", "understood")):
        if rule in applied:
            if silent := [name for name, own in people.items() if not _answer(own, ratings.roles[role])]:
                yield f"Kept although they gave no answer to {role!r}: {some_of(silent)}."
        elif role not in ratings.roles and f"closing_{role}" in ratings.answer_columns:
            yield f"Nobody is excluded by the closing question {role!r}. Its answers are listed under Other answers."


def _participant_rules(ratings: Ratings) -> dict[str, tuple[bool, Callable[[list[Trial]], bool]]]:
    """For each rule, whether the table has its columns, and a function that says if a participant's trials fail it."""
    roles = ratings.roles
    has_checks = "unrelated" in roles and any(trial.item.is_check for trial in ratings.trials)

    def is_false(own: list[Trial], role: str) -> bool:
        return any(flag(trial.row, roles.get(role)) is False for trial in own)

    def is_inattentive(own: list[Trial]) -> bool:
        missed = has_checks and any(trial.item.is_check and not trial.unrelated for trial in own)
        return missed or is_false(own, "passed")

    def answers_otherwise(own: list[Trial], role: str, accepts: Callable[[str], bool]) -> bool:
        return bool(answer := _answer(own, roles[role])) and not accepts(answer)

    return {
        "unfinished": (
            "finished" in roles and bool(roles.keys() & {"languages", "understood"}),
            lambda own: is_false(own, "finished"),
        ),
        "language": ("languages" in roles, lambda own: answers_otherwise(own, "languages", names_english)),
        "understanding": ("understood" in roles, lambda own: answers_otherwise(own, "understood", _agrees)),
        "attention": (has_checks or "passed" in roles, is_inattentive),
        "mostly_unrelated": ("unrelated" in roles, _mostly_unrelated),
    }


def _answer(trials: Sequence[Trial], column: str) -> str:
    """A participant's answer in lower case, from the first of their rows that has one. Empty if they gave none."""
    values = (trial.row.values.get(column) for trial in trials)
    return next((nfc(str(value)).strip().casefold() for value in values if not is_missing(value)), "")


def _agrees(answer: str) -> bool:
    return is_yes(answer) or bool(re.match(r"yes\b", answer))


def names_english(answer: str) -> bool:
    """Whether an answer names English, with at most one typing error, or is a plain yes."""
    words = re.findall(r"\w+", re.sub(r"\b(?:no|non|not)[\s-]+(?:native\s+)?english", "", answer.casefold()))
    return is_yes(answer) or any(word in _ENGLISH or OSA.distance(word, "english") <= 1 for word in words)


def _mostly_unrelated(trials: Sequence[Trial]) -> bool:
    return sum(trial.unrelated for trial in trials) > _MOST_UNRELATED * len(trials)
