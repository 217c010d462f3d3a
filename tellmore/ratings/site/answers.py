"""A submitted form, checked against its questions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tellmore.ratings.design import Question

LONGEST_ANSWER = 2000


@dataclass(frozen=True)
class Answers:
    """`faults` has a message for the rater under the name of each question that was not answered as asked."""

    values: dict[str, float | str]
    faults: dict[str, str]


def read_answers(form: Mapping[str, str], questions: Sequence[Question]) -> Answers:
    answers = Answers({}, {})
    for question in questions:
        given = form.get(f"q-{question.name}", "").replace("\r\n", "\n").replace("\0", "").strip()
        value = _value(question, given) if given else None
        if value is not None:
            answers.values[question.name] = value
        elif question.type == "text" and given:
            answers.faults[question.name] = f"Use at most {LONGEST_ANSWER:,} characters."
        elif given or not question.optional:
            answers.faults[question.name] = "Write an answer." if question.type == "text" else "Choose an answer."
    return answers


def options(question: Question) -> Sequence[str]:
    return question.choices or [str(point) for point in range(question.min, question.max + 1)]


def _value(question: Question, given: str) -> float | str | None:
    if question.type == "text":
        return given if len(given) <= LONGEST_ANSWER else None
    if question.type == "slider":
        try:
            return float(given) if question.min <= float(given) <= question.max else None
        except ValueError:
            return None
    if given not in options(question):
        return None
    return int(given) if question.type == "scale" else given
