"""A grid's recipe, and the cells that follow from it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BeforeValidator, Field, StringConstraints, ValidationError, model_validator

from tellmore.backends.endpoint import CONCURRENCY, MOST_CONCURRENCY, TIMEOUT, Endpoint, ModelLike, Served
from tellmore.decoding import Decoder
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import user_path
from tellmore.training.families.base import Recipe, Settings
from tellmore.training.families.chat import ChatRecipe
from tellmore.training.recipe import load_recipe
from tellmore.training.recipe_files import recipe_names, recipe_values

Target = Literal["description", "caption"]
Context = Literal[
    "none",
    "paragraph",
    "other",
    "description",
    "caption",
    "random_paragraph",
    "random_other",
    "random_description",
    "random_caption",
]
Published = Literal["resnet-lstm", "densenet-lstm", "oscar"]
PROMPTS = {
    "description": "Describe what this image looks like in one sentence.",
    "caption": "Write a short caption for this image.",
}
_RANDOM = "random_"
_Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+ -]{0,60}$")]  # it names a folder
_Item = TypeVar("_Item")
_OneOrMore = Annotated[tuple[_Item, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
_TRAINING_KEYS = Recipe.model_fields.keys() - {"seed"}
_FORMS = {
    "models": "a name and a recipe on each line, as in `LSTM: resnet-lstm`",
    "overrides": "a list of KEY=VALUE, as in [epochs=5]",
    "seeds": "a list of whole numbers, as in [0, 1, 2]",
}


class Column(Settings):
    """A model that is trained by a `recipe`, or one that is only `prompted`, perhaps on an `endpoint`.

    Args:
        recipe: A shipped recipe or a file, which is first sought beside the grid's.
        regions: Precomputed regions for this model alone.
        shuffled_images: Adds the control with shuffled images and no context.
        prompted: A chat model on the Hub or in a folder. It runs once, unless a decoder samples or the context is
            random. Its context is cut at 128 tokens.
        endpoint: A server that has the prompted model. Choose a `test_decoder` without beams.
        prompts: For each target, of a prompted model or a chat recipe.
        paper: `resnet-lstm`, `densenet-lstm` or `oscar`: whose published figures to show.
    """

    recipe: str | None = Field(None, min_length=1)
    overrides: _OneOrMore[str] = ()
    regions: _OneOrMore[str] = ()
    shuffled_images: bool = False
    prompted: str | None = Field(None, min_length=1)
    endpoint: str | None = None
    prompts: dict[Target, str] = Field(default_factory=dict)
    paper: Published | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"recipe": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_kind(self) -> "Column":
        if (self.recipe is None) == (self.prompted is None):
            raise ValueError("give either a recipe to train, or a prompted model")
        if self.prompted and (self.overrides or self.regions or self.shuffled_images):
            raise ValueError("a prompted model is not trained, so it takes no overrides, regions or shuffled_images")
        if self.recipe and self.endpoint:
            raise ValueError("only a prompted model takes an endpoint")
        if self.endpoint is not None:
            Endpoint(self.endpoint)
        return self

    @property
    def published(self) -> str | None:
        """The paper's model to show beside it. A shipped recipe's name tells which that is."""
        shipped = self.recipe if self.recipe in recipe_names() else ""
        return self.paper or next((name for name in get_args(Published) if str(shipped).startswith(name)), None)


@dataclass(frozen=True)
class Condition:
    """A row of the table. A control differs from its `context` in training only, unless the model is not trained."""

    target: Target
    context: str | None
    random_context: bool = False
    shuffled_images: bool = False

    @property
    def context_name(self) -> str:
        return _RANDOM * self.random_context + (self.context or "none")


@dataclass(frozen=True)
class Cell:
    """One model in one condition with one seed."""

    model: str
    condition: Condition
    seed: int

    @property
    def path(self) -> Path:
        row = self.condition
        name = f"{row.target}-{row.context_name}{'-shuffled_images' * row.shuffled_images}"
        return Path(self.model, name, f"seed-{self.seed}")


class Design(Settings):
    """A grid's recipe.

    Args:
        models: A name for each column, with a training recipe or the keys below.
        contexts: `none`, `paragraph`, `description`, `caption`, or `other` for the text that is not the target.
            `random_` before one makes it a control.
        seeds: They seed the weights, the batches and the controls.
        overrides: `KEY=VALUE` for every training recipe. The command line's list replaces the file's.
        test_decoder: Any decoder but `gr`.
        endpoint: A server for all prompted columns.
        tokenizer: The paper scored cased strings split at white space. It also scores the epochs.
        limit: The first so many images of the validation and test splits. Epochs are chosen on the former, so another
            limit needs another `--out`.
    """

    models: dict[_Name, Column] = Field(min_length=1)
    targets: _OneOrMore[Target] = Field(("description", "caption"), min_length=1)
    contexts: _OneOrMore[Context] = Field(("none", "random_paragraph", "paragraph", "other"), min_length=1)
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((0, 1, 2), min_length=1)
    overrides: _OneOrMore[str] = ()
    test_decoder: str = "b5"
    endpoint: str | None = None
    concurrency: int = Field(CONCURRENCY, ge=1, le=MOST_CONCURRENCY)
    timeout: float = Field(TIMEOUT, gt=0)
    max_image_size: int | None = Field(None, gt=0)
    validation_decoder: str = "g"
    max_new_tokens: int | None = Field(None, gt=0)
    tokenizer: Literal["ptb", "none"] = "none"
    limit: int | None = Field(None, gt=1)

    @property
    def decoders(self) -> dict[str, Decoder]:
        return {"test": Decoder.named(self.test_decoder), "validation": Decoder.named(self.validation_decoder)}

    def prompted_model(self, model: str) -> ModelLike:
        """A prompted column's model. The grid's `endpoint` serves those that have none of their own."""
        column = self.models[model]
        if url := column.endpoint or self.endpoint:
            return Served(Endpoint(url, self.concurrency, self.timeout), column.prompted)
        return str(column.prompted)

    def overrides_for(self, model: str, seed: int, target: Target | None = None) -> list[str]:
        """A chat model whose recipe has no prompt is trained with the one for the `target`."""
        column = self.models[model]
        overrides = [f"validation_tokenizer={self.tokenizer}", *self.overrides, *column.overrides, f"seed={seed}"]
        if target and isinstance(recipe := load_recipe(str(column.recipe), overrides), ChatRecipe):
            prompt = column.prompts.get(target) or recipe.model.prompt or PROMPTS[target]
            overrides.append(f"model.prompt={json.dumps(prompt, ensure_ascii=False)}")
            if self.max_image_size and not recipe.model.max_image_size:
                overrides.append(f"model.max_image_size={self.max_image_size}")
        return overrides

    def recipe_for(self, model: str, seed: int, target: Target | None = None) -> Recipe:
        return load_recipe(str(self.models[model].recipe), self.overrides_for(model, seed, target))

    def conditions(self) -> list[Condition]:
        rows = [_condition(target, context) for context in self.contexts for target in self.targets]
        if any(column.shuffled_images for column in self.models.values()):
            rows += [Condition(target, None, shuffled_images=True) for target in self.targets]
        return list(dict.fromkeys(rows))

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a grid that is stopped early has whole tables."""
        every = [
            Cell(model, row, seed)
            for seed in dict.fromkeys(self.seeds)
            for row in self.conditions()
            for model in self.models
        ]
        return [cell for cell in every if self._is_run(cell)]

    def _is_run(self, cell: Cell) -> bool:
        column, row = self.models[cell.model], cell.condition
        if column.recipe:
            return column.shuffled_images or not row.shuffled_images
        seed_matters = row.random_context or any(decoder.samples for decoder in self.decoders.values())
        return not row.shuffled_images and (seed_matters or cell.seed == self.seeds[0])


def _condition(target: Target, context: str) -> Condition:
    text = context.removeprefix(_RANDOM)
    other = "caption" if target == "description" else "description"
    return Condition(target, {"none": None, "other": other}.get(text, text), random_context=text != context)


def load_design(recipe: str | Path, overrides: Sequence[str] = ()) -> Design:
    """A shipped grid or a YAML file. Every cell is checked, with the training recipe that it uses."""
    try:
        design = Design.model_validate(recipe_values(recipe, overrides, "grid"))
    except ValidationError as error:
        causes = dict.fromkeys(filter(None, map(_explain, error.errors())))
        raise InputError(f"grid {recipe}: " + "; ".join(causes)) from error
    design = _with_paths_from(Path(recipe).parent, design)
    if cause := _fault(design):
        raise InputError(f"grid {recipe}: {cause}")
    return design


def _with_paths_from(folder: Path, design: Design) -> Design:
    """A file that lies beside the grid's goes before one in the working folder."""

    def found(name: str) -> str:
        return str(folder / name) if name not in recipe_names() and user_path(folder / name).exists() else name

    def located(column: Column) -> Column:
        if column.prompted and (column.endpoint or design.endpoint):
            return column
        model = {key: found(name) for key in ("recipe", "prompted") if (name := getattr(column, key))}
        return column.model_copy(update={**model, "regions": tuple(map(found, column.regions))})

    return design.model_copy(update={"models": {name: located(column) for name, column in design.models.items()}})


def _fault(design: Design) -> str | None:
    if own := next((row for row in design.conditions() if row.context == row.target), None):
        return f"the target {own.target!r} cannot be its own context. The context 'other' is each target's other text"
    if steered := next((decoder.name for decoder in design.decoders.values() if decoder.needs_objects), None):
        return f"the decoder {steered} needs each image's objects, which a grid does not have. Use `tellmore study`"
    if len({name.casefold().rstrip(". ") for name in design.models}) < len(design.models):
        return "two models have names that differ too little to name two folders"
    if design.endpoint and not any(column.prompted for column in design.models.values()):
        return "an endpoint serves prompted models, and there is none"
    cells = design.cells()
    for name, column in design.models.items():
        own_cells = [cell for cell in cells if cell.model == name]
        if any(override.startswith("seed=") for override in (*design.overrides, *column.overrides)):
            return "an override sets the seed, which is the job of `seeds`"
        needs_context = any(cell.condition.context for cell in own_cells)
        recipe = design.recipe_for(name, design.seeds[0]) if column.recipe else None
        if recipe and column.prompts and not isinstance(recipe, ChatRecipe):
            return f"{name} has the recipe {column.recipe}, but only a prompted model or a chat recipe takes prompts"
        if recipe and not recipe.reads_context and needs_context:
            return f"{name} reads no context with the recipe {column.recipe}, so it can run only with contexts: [none]"
    return None


def _explain(fault: Any) -> str | None:
    names = [part for part in fault["loc"] if not isinstance(part, int)]
    key, kind, given = ".".join(names), fault["type"], fault["input"]
    if kind == "extra_forbidden":
        known = (Design if len(fault["loc"]) == 1 else Column).model_fields
        advice = f". A key of the training recipe goes into overrides=[{names[-1]}=...]"
        return f"unknown key {key!r} (the keys there are {', '.join(known)}){advice * (names[-1] in _TRAINING_KEYS)}"
    if kind == "value_error":
        return f"{key}: {fault['ctx']['error']}"
    if key.startswith("models.") and names[-1] == "[key]":
        return f"a model's name is text, of letters, digits, spaces and . + - only, not {given!r}"
    if kind == "too_short":  # also said of a list whose items are all wrong, which have their own message
        return None if given else f"{key} is empty"
    if kind == "missing":
        return f"{key} is missing"
    if names[-1] in _FORMS and kind.endswith(("_type", "_parsing")):
        return f"{key} takes {_FORMS[names[-1]]}, not {given!r}"
    return f"{key}: {fault['msg'].lower()}, not {given!r}"
