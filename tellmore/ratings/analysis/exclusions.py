"""The exclusion rules of Concadia's appendix C.3, applied in its order."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeVar

from rapidfuzz.distance import OSA

from tellmore.ratings.analysis.columns import flag, is_missing, is_yes
from tellmore.ratings.analysis.table import Ratings, Trial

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
    """What a rule removed from what the rules before it had left. A rule without its column is not `applied`."""

    rule: str
    applied: bool
    participants: list[str]
    items: int
    trials: int


@dataclass(frozen=True)
class Screened:
    """`judged` are the trials of the participants who stay, ticked or not, and `kept` those that are analysed."""

    exclusions: list[Exclusion]
    judged: list[Trial]
    kept: list[Trial]


def grouped(trials: Iterable[Trial], key: Callable[[Trial], _Key]) -> dict[_Key, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial)].append(trial)
    return dict(groups)


def screen(ratings: Ratings, exclude: bool = True) -> Screened:
    """Without `exclude`, everyone stays, and only trials that hold no rating of a system's text are set aside."""
    trials, roles = list(ratings.trials), ratings.roles
    exclusions = []

    def remove(rule: str, applied: bool, gone: Sequence[Trial], people: Sequence[str] = (), items: int = 0) -> None:
        removed = set(gone)
        trials[:] = [trial for trial in trials if trial not in removed]
        exclusions.append(Exclusion(rule, applied, list(people), items, len(gone)))

    applied = exclude and "status" in roles
    remove("rejected", applied, [one for one in trials if applied and _said([one], roles["status"]) == "rejected"])
    for rule, (possible, fails) in _participant_rules(ratings).items():
        applied = exclude and possible and any(trial.participant for trial in ratings.trials)
        failing = {name: own for name, own in grouped(trials, _who).items() if applied and name and fails(own)}
        remove(rule, applied, [trial for own in failing.values() for trial in own], list(failing))
    checks = [trial for trial in trials if trial.item.is_check]
    remove("attention_trials", any(trial.item.is_check for trial in ratings.trials), checks)
    judged, applied = list(trials), exclude and "unrelated" in roles
    remove("unrelated_trials", "unrelated" in roles, [trial for trial in trials if trial.unrelated])
    items = {item for item, own in grouped(judged, lambda one: one.item).items() if applied and _mostly_unrelated(own)}
    remove("unrelated_items", applied, [trial for trial in trials if trial.item in items], items=len(items))
    return Screened(exclusions, judged, trials)


def _who(trial: Trial) -> str:
    return trial.participant or ""


def _participant_rules(ratings: Ratings) -> dict[str, tuple[bool, Callable[[list[Trial]], Any]]]:
    """For each rule, whether the table allows it, and whether one participant's trials fail it."""
    roles = ratings.roles
    has_checks = "unrelated" in roles and any(trial.item.is_check for trial in ratings.trials)

    def is_false(own: list[Trial], role: str) -> bool:
        return any(flag(trial.row, roles.get(role)) is False for trial in own)

    def is_inattentive(own: list[Trial]) -> bool:
        return is_false(own, "passed") or (has_checks and any(one.item.is_check and not one.unrelated for one in own))

    return {
        "unfinished": (
            "finished" in roles and bool(roles.keys() & {"languages", "understood"}),
            lambda own: is_false(own, "finished"),
        ),
        "language": ("languages" in roles, lambda own: not names_english(_said(own, roles["languages"]))),
        "understanding": ("understood" in roles, lambda own: not _agrees(_said(own, roles["understood"]))),
        "attention": (has_checks or "passed" in roles, is_inattentive),
        "mostly_unrelated": ("unrelated" in roles, _mostly_unrelated),
    }


def _said(trials: Sequence[Trial], column: str) -> str:
    """A table may give a participant's answer in only one of their rows."""
    values = (trial.row.values.get(column) for trial in trials)
    return next((str(value).strip().casefold() for value in values if not is_missing(value)), "")


def _agrees(answer: str) -> bool:
    return is_yes(answer) or bool(re.match(r"yes\b", answer))


def names_english(answer: str) -> bool:
    """Allows one slip of the finger, and reads a yes as the answer to "is English your native language?"."""
    words = re.findall(r"\w+", re.sub(r"\b(?:no|non|not)[\s-]+(?:native\s+)?english", "", answer.casefold()))
    return is_yes(answer) or any(word in _ENGLISH or OSA.distance(word, "english") <= 1 for word in words)


def _mostly_unrelated(trials: Sequence[Trial]) -> bool:
    return sum(trial.unrelated for trial in trials) > _MOST_UNRELATED * len(trials)
