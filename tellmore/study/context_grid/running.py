"""One cell, from its examples to its texts for the test and validation splits."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tellmore.decoding import generate_texts, load_model
from tellmore.decoding.models import LoadedModel
from tellmore.decoding.presets import Run
from tellmore.errors import InputError
from tellmore.features import Picture
from tellmore.pretrained import revision
from tellmore.records import Data, read_predictions, write_examples, write_predictions
from tellmore.records.text_files import read_json
from tellmore.storage import digest, write_json
from tellmore.study.context_grid.design import Cell, Design
from tellmore.study.context_grid.material import SCORED_SPLITS, Material
from tellmore.study.context_grid.prompting import load_prompted
from tellmore.training import train

FORMAT = 1
_RECORD = "cell.json"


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

    def record(self) -> dict[str, Any] | None:
        """What the cell noted when it finished, or None unless it did so with these settings and this data."""
        files = [self.folder / name for name in (_RECORD, *(f"{split}.jsonl" for split in SCORED_SPLITS))]
        try:
            record = read_json(files[0]) if all(path.is_file() for path in files) else None
        except InputError:
            return None
        return record if isinstance(record, dict) and record.get("settings") == self._settings else None

    def texts(self, split: str) -> list[str]:
        path = self.folder / f"{split}.jsonl"
        written = {row.id: row.text.string for row in read_predictions(path)}
        ids = [example.id for example in self.material.examples(self.cell.condition, split)]
        if set(ids) - set(written):
            raise InputError(f"{path}: some of its rows are gone. Remove it, and its texts are written again")
        return [written[identity] for identity in ids]

    def run(self, device: str | None) -> None:
        pictures, notes = self.material.of_cell(self.cell), []
        model, best_epoch = self._model(pictures, device)
        (self.folder / _RECORD).unlink(missing_ok=True)
        for split, decoder in self.design.decoders.items():
            scored = [one for one in pictures if one.example.split == split]
            run = Run(decoder, self.cell.seed if decoder.samples else None, self.cell.model)
            write_predictions(
                self.folder / f"{split}.jsonl", generate_texts(model, scored, [run], self.folder / "work")
            )
            write_examples(self.folder / f"{split}-examples.jsonl", [one.example for one in scored])
            notes += [f"{split.capitalize()} split: {note}" for note in model.writer.notes]
        about = {"settings": self._settings, "model": model.record, "best_epoch": best_epoch, "notes": notes}
        write_json(self.folder / _RECORD, {"format": FORMAT, **about})

    def _model(self, pictures: list[Picture], device: str | None) -> tuple[LoadedModel, int | None]:
        design, cell = self.design, self.cell
        column = design.models[cell.model]
        if column.recipe is None:
            return load_prompted(column, cell.condition, design.max_new_tokens, device), None
        data = Data([one.example for one in pictures if one.example.split != "test"], name=self.material.name)
        overrides = design.overrides_for(cell.model, cell.seed)
        trained = train(column.recipe, data, self.folder, overrides=overrides, device=device)
        return load_model(trained.checkpoint, max_new_tokens=design.max_new_tokens, device=device), trained.best.epoch

    @cached_property
    def _settings(self) -> str:
        design, cell = self.design, self.cell
        column = design.models[cell.model]
        model: object = [revision(column.prompted), column.prompts] if column.prompted else None
        if column.recipe:
            model = design.recipe_for(cell.model, cell.seed).model_dump(mode="json", exclude={"save_every"})
        rows = [
            [row.id, row.split, picture.digest, row.references[0].string, row.context, repr(row.objects)]
            for picture in self.material.of_cell(cell)
            for row in [picture.example]
        ]
        return digest([FORMAT, model, design.test_decoder, design.validation_decoder, design.max_new_tokens, rows])
