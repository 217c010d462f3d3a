"""One cell, from its examples to its texts for the test and validation splits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tellmore.backends.adapters import weights_revision
from tellmore.backends.endpoint import Served
from tellmore.backends.interface import Capability, LoadedModel
from tellmore.backends.models import local_name
from tellmore.decoding import generate_texts, load_model
from tellmore.decoding.decoders import DecoderRun
from tellmore.features import Picture
from tellmore.grid.design import Cell, Column, Design
from tellmore.grid.material import SCORED_SPLITS, Material
from tellmore.grid.prompting import context_prompts, load_prompted
from tellmore.records import Data, Prediction, read_predictions, write_examples, write_predictions
from tellmore.records.files.text_files import check_format, read_json
from tellmore.runtime.devices import requested_device
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import digest, write_json
from tellmore.training import train
from tellmore.training.data import Splits
from tellmore.training.recipe import Recipe, recipe_of

FORMAT = 1
_RECORD, _TRAINING = "cell.json", "training.json"


@dataclass(frozen=True)
class CellRun:
    """Its folder is a training run's, with `cell.json` and, for each scored split, the texts and their examples."""

    design: Design
    material: Material
    cell: Cell
    root: Path

    @property
    def folder(self) -> Path:
        return self.root / self.cell.path

    @property
    def column(self) -> Column:
        return self.design.models[self.cell.model]

    def recipe(self) -> Recipe:
        return self.design.recipe_for(self.cell.model, self.cell.seed, self.cell.condition.target)

    def record(self) -> dict[str, Any]:
        """What the cell noted when it last finished, if it did."""
        record = _read(self.folder / _RECORD)
        check_format(self.folder / _RECORD, record.get("format"), FORMAT)
        return record

    def is_finished(self) -> bool:
        """With these settings and this data."""
        noted = self.record().get("settings")
        has_texts = all((self.folder / f"{split}.jsonl").is_file() for split in SCORED_SPLITS)
        return has_texts and noted == self._settings()

    def conflict(self) -> str | None:
        """How the training that the folder holds differs from this cell's, which would replace it."""
        earlier = _read(self.folder / _TRAINING)
        if "recipe" not in earlier or not any((self.folder / name).exists() for name in (_RECORD, "best", "last")):
            return None
        if self.column.prompted:
            return "a recipe, and its model is now a prompted one"
        recipe = self.recipe()
        if changed := recipe.changes_from(recipe_of(earlier["recipe"], self.folder / _TRAINING)):
            return f"other values of {', '.join(changed)}"
        pictures = self.material.of_cell(self.cell)
        training, validation = (_of_split(pictures, split) for split in ("train", "validation"))
        used = Splits(training[: recipe.train_images], validation[: recipe.validation_images])
        data = used.digest(recipe.reads_context)
        return None if earlier.get("data") == data else "other data, or another limit"

    def texts(self, split: str) -> list[str]:
        path = self.folder / f"{split}.jsonl"
        written = {row.id: row.text.string for row in read_predictions(path)}
        ids = [example.id for example in self.material.examples(self.cell.condition, split)]
        if set(ids) - set(written):
            raise InputError(f"{path}: some of its rows are gone. Remove it, and its texts are written again")
        return [written[identity] for identity in ids]

    def run(self) -> None:
        """Trains or loads the model, and writes its texts for the scored splits."""
        pictures = self.material.of_cell(self.cell)
        notes: list[str] = []
        model, best_epoch = self._model(pictures)
        (self.folder / _RECORD).unlink(missing_ok=True)
        for split, decoder in self.design.decoders.items():
            scored = _of_split(pictures, split)
            run = DecoderRun(decoder, self.cell.seed if decoder.samples else None, self.cell.model)
            prompts, warnings = None, list[str]()
            if model.backend.can(Capability.INSTRUCTIONS) and (kind := self.cell.condition.context):
                prompts, warnings = context_prompts(model, scored, kind)
            texts = generate_texts(model, scored, [run], self.folder / "work", prompts=prompts)
            write_predictions(self.folder / f"{split}.jsonl", texts)
            write_examples(self.folder / f"{split}-examples.jsonl", [item.example for item in scored])
            notes += [*warnings, *model.backend.notes, *_without_text(split, texts)]
        about = {"settings": self._settings(), "model": model.record, "best_epoch": best_epoch, "notes": notes}
        write_json(self.folder / _RECORD, {"format": FORMAT, **about})

    def _model(self, pictures: list[Picture]) -> tuple[LoadedModel, int | None]:
        design, cell, column = self.design, self.cell, self.column
        if column.recipe is None:
            return load_prompted(design, cell), None
        data = Data(
            [picture.example for picture in pictures if picture.example.split != "test"], name=self.material.name
        )
        overrides = design.overrides_for(cell.model, cell.seed, cell.condition.target)
        trained = train(column.recipe, data, self.folder, overrides=overrides, device=requested_device())
        return load_model(
            trained.checkpoint, max_new_tokens=design.max_new_tokens, keep_encodings=True
        ), trained.best.epoch

    def _settings(self) -> str:
        """Gives a fingerprint of the model, the decoders and the data."""
        design, name = self.design, self.column.prompted
        model: object
        if name:
            prompted = design.prompted_model(self.cell.model)
            others = [prompted.endpoint.url if isinstance(prompted, Served) else None, design.max_image_size]
            source = local_name(prompted)
            model = [weights_revision(source) if source else name, self.column.prompts, *filter(None, others)]
        else:
            model = self._recipe_as_stored()
        rows = [
            [row.id, row.split, picture.digest, row.references[0].string, row.context, repr(row.objects)]
            for picture in self.material.of_cell(self.cell)
            for row in [picture.example]
        ]
        return digest([FORMAT, model, design.test_decoder, design.validation_decoder, design.max_new_tokens, rows])

    def _recipe_as_stored(self) -> dict[str, Any]:
        """A later version has more keys. While they keep their defaults, a finished cell stays finished."""
        asked, path = self.recipe().record(), self.folder / _TRAINING
        stored = _read(path).get("recipe")
        if stored and _shaping(recipe_of(stored, path).record()) == _shaping(asked):
            return _shaping(stored)
        return _shaping(asked)


def _without_text(split: str, texts: list[Prediction]) -> list[str]:
    refused, empty = (sum(bool(row.refusal) for row in texts), sum(not row.text.string for row in texts))
    return [f"{empty:,} {split} texts are empty and score 0; {refused:,} of them were refused."] if refused else []


def _shaping(recipe: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in recipe.items() if key != "save_every"}


def _of_split(pictures: list[Picture], split: str) -> list[Picture]:
    return [picture for picture in pictures if picture.example.split == split]


def _read(path: Path) -> dict[str, Any]:
    """A file that is absent or damaged says nothing."""
    try:
        content = read_json(path) if path.is_file() else None
    except InputError:
        return {}
    return content if isinstance(content, dict) else {}
