"""The design of a rating study: what raters are shown and asked, read from YAML."""

import re
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from tellmore.records.files.text_files import open_text
from tellmore.records.files.yaml_text import parse_yaml
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.storage import user_path

DESIGNS = ("paragraphs", "concadia")
MAY_CHANGE = frozenset(["title", "consent", "completion_code", "ratings_per_item", "hold_minutes"])
"""The keys whose values may change during a study, since they affect neither the questions nor the texts."""

_CONSENT = """\
This is a research study about texts that describe pictures. Taking part is voluntary, and you may stop at any time by
closing this page.

We store your participant id, your answers and the times at which you give them. They are used for research, and may be
published without your id.
"""
_MOST_POINTS = 11
# Stored studies and copies of the `concadia` design have this sentence, which is not true of these sliders.
_OUTDATED_INSTRUCTION = re.compile(r"\s+They start at\s+the lowest answer, and you may leave them there\.")


def nfc(name: str) -> str:
    """Compose a name's accents, so that its Unicode forms compare equal."""
    return normalize("NFC", name)


_Words = Annotated[str, Field(min_length=1)]
_Name = Annotated[_Words, AfterValidator(nfc)]


class _Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True)


class Question(_Checked):
    """A question for raters. A scale offers the whole numbers from `min` to `max`, and a slider a hundred steps.

    Args:
        type: `scale`, `slider`, `choice` with `choices`, or `text`.
        low: The label of `min`, as `high` is of `max`.
        optional: Allows no answer.
    """

    name: str = Field(pattern=r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$")
    text: _Words
    type: Literal["scale", "slider", "choice", "text"] = "scale"
    min: int = 1
    max: int = 5
    low: str = ""
    high: str = ""
    choices: tuple[_Words, ...] = ()
    optional: bool = False

    @property
    def is_rating(self) -> bool:
        return self.type in ("scale", "slider")

    @property
    def options(self) -> tuple[str, ...]:
        """The answers that a scale or a choice offers."""
        return self.choices or tuple(map(str, range(self.min, self.max + 1)))

    @model_validator(mode="before")
    @classmethod
    def _slider_range(cls, values: Any) -> Any:
        return {"min": 0, "max": 1, **values} if isinstance(values, dict) and values.get("type") == "slider" else values

    @model_validator(mode="after")
    def _check(self) -> "Question":
        if self.min >= self.max:
            raise ValueError("min must be below max")
        if self.type == "scale" and self.max - self.min >= _MOST_POINTS:
            raise ValueError(f"a scale has at most {_MOST_POINTS} points. Use `type: slider`")
        if (self.type == "choice") != (len(set(self.choices)) > 1):
            raise ValueError("`type: choice` and two or more `choices` go together")
        return self


class Hypothesis(_Checked):
    """The claim that the system `higher` is rated above the system `lower` on `criterion`."""

    name: _Words
    criterion: _Name
    higher: _Name
    lower: _Name

    @classmethod
    def parse(cls, text: str, name: str) -> "Hypothesis":
        """Read a hypothesis that is written as `CRITERION,HIGHER,LOWER`."""
        parts = [part.strip() for part in nfc(text).split(",")]
        if len(parts) != 3 or not all(parts) or parts[1] == parts[2]:
            raise InputError(f"a hypothesis is a criterion and two systems, as in relevance,b2,g, not {text!r}")
        return cls(name=name, criterion=parts[0], higher=parts[1], lower=parts[2])


class Design(_Checked):
    """The settings of a rating study: its questions, texts and number of raters.

    Args:
        questions: Asked in each trial.
        shuffle_questions: One random order for each participant.
        unrelated: The label of a box that takes the place of the answers.
        images: The size of the sample.
        systems: The best so many by CIDEr, or a list of names.
        human: People's texts to add: `reference`, `description_and_caption` or `none`.
        even_out: `false` shows texts as written. Exports always have them so.
        ratings_per_item: `null` for no limit.
        trials: For each participant, attention checks included.
        repeat_images: Whether a participant may see an image again, with another text.
        balanced: Takes the systems in turn, before preferring the least rated texts.
        attention_checks: Texts that fit no image. Every participant gets each, and passes by ticking the box.
        closing: Questions for the end. Those named `languages` and `understood` feed the exclusion rules.
        hypotheses: What `analyze` tests, each with `name`, `criterion`, `higher` and `lower`.
        hold_minutes: How long a silent participant's texts are held for them.
        seed: Of the sample and the assignments.
    """

    format: int = Field(1, ge=1, le=1)
    title: _Words = "Rate texts about pictures"
    consent: _Words = _CONSENT.strip()
    instructions: _Words = "Each page shows a picture and a text. Read the text, and answer the questions about it."
    questions: tuple[Question, ...]
    shuffle_questions: bool = False
    unrelated: _Words | None = None
    images: int | None = Field(None, gt=0)
    systems: Annotated[int, Field(gt=0)] | tuple[_Name, ...] | None = None
    human: Literal["reference", "description_and_caption", "none"] = "reference"
    even_out: bool = True
    ratings_per_item: int | None = Field(3, gt=0)
    trials: int = Field(20, gt=0)
    repeat_images: bool = True
    balanced: bool = False
    attention_checks: tuple[_Words, ...] = ()
    closing: tuple[Question, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    completion_code: _Words | None = None
    hold_minutes: float = Field(30, gt=0)
    seed: int = Field(0, ge=0)

    @field_validator("instructions")
    @classmethod
    def _drop_outdated(cls, instructions: str) -> str:
        return _OUTDATED_INSTRUCTION.sub("", instructions)

    @field_validator("completion_code")
    @classmethod
    def _one_word(cls, code: str | None) -> str | None:
        if code is not None and len(code.split()) > 1:
            raise ValueError("a code has no spaces")
        return code

    @model_validator(mode="after")
    def _check(self) -> "Design":
        ratings = [question.name for question in self.questions if question.is_rating]
        if not ratings:
            raise ValueError("`questions` needs at least one scale or slider")
        names = Counter(question.name for question in (*self.questions, *self.closing))
        if repeated := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"several questions are named {some_of(repeated)}")
        if self.attention_checks and not self.unrelated:
            raise ValueError("`attention_checks` need the `unrelated` box, since ticking it is how they are passed")
        if self.trials <= len(self.attention_checks):
            raise ValueError("`trials` includes the attention checks, so it must be more than their number")
        if unknown := [claim.criterion for claim in self.hypotheses if claim.criterion not in ratings]:
            raise ValueError(f"`hypotheses` name {some_of(unknown)}, but the ratings are {some_of(ratings)}")
        return self


def load_design(design: str | Path | Design = "paragraphs", **changes: object) -> Design:
    """Load the design `paragraphs`, `concadia` or a YAML file. Keyword arguments override its keys.

    load_design("concadia", images=100, completion_code="C1A2B3")
    """
    values = design.model_dump() if isinstance(design, Design) else _read(str(design))
    if (base := values.pop("extends", None)) is not None:
        if base not in DESIGNS:
            raise InputError(f"{design}: `extends` takes one of {some_of(DESIGNS)}, not {base!r}")
        values = _read(base) | values
    try:
        return Design.model_validate(values | changes)
    except ValidationError as error:
        name = "the design" if isinstance(design, Design) else f"design {design}"
        raise InputError(f"{name}: {_explain(error.errors()[0])}") from error


def _read(design: str) -> dict[str, Any]:
    if design in DESIGNS:
        text = (files("tellmore.ratings") / "designs" / f"{design}.yaml").read_text(encoding="utf-8")
    elif (path := user_path(design)).is_file():
        with open_text(path) as file:
            text = file.read()
    else:
        raise InputError(f"{design}: no such file, and not one of the designs {', '.join(DESIGNS)}")
    values = parse_yaml(text, design, as_text=True)
    if not isinstance(values, dict):
        raise InputError(f"{design}: a design holds lines of the form `key: value`")
    return values


def _explain(fault: Any) -> str:
    path = fault["loc"]
    if path[:1] == ("systems",):
        return f"systems: give a number above 0 or a list of names, not {fault['input']!r}"
    key = ", ".join(f"number {part + 1}" if isinstance(part, int) else part for part in path)
    match fault["type"]:
        case "extra_forbidden":
            owner = Design if len(path) == 1 else Hypothesis if path[0] == "hypotheses" else Question
            cause = f"unknown key (the keys there are {', '.join(owner.model_fields)})"
        case "value_error":
            cause = str(fault["ctx"]["error"])
        case "missing":
            cause = "this key is needed"
        case "string_pattern_mismatch":
            cause = f"use lower-case letters, digits and _, not {fault['input']!r}"
        case _:
            cause = f"{fault['msg'].lower().replace('valid tuple', 'list')}, not {fault['input']!r}"
    return f"{key}: {cause}" if key else cause
