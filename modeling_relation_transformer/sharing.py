"""`push_to_hub` for every model and processor here: with their code and a card, so that they load without tellmore.

List a mixin before the library's base class: `class Model(SharedModelMixin, PreTrainedModel)`.
"""

import inspect
import json
import shutil
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

from huggingface_hub import CommitInfo
from transformers.dynamic_module_utils import get_relative_import_files
from transformers.utils import CONFIG_NAME, GENERATION_CONFIG_NAME, PROCESSOR_NAME

from .bundled_models import bundle
from .cards import Card
from .model_card import model_card, processor_card
from .training_record import RECORD_FILE, SPLITS_FILE, find_training_record, weights_digest
from .uploading import Staged, upload

_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "model-?????-of-?????.safetensors")
_PUSH_OPTIONS = ("commit_message", "commit_description", "create_pr", "private", "revision", "tags", "token")


class _Shared:
    def stage_for_hub(self, folder: Path, max_shard_size: int | str, token: bool | str | None) -> Staged:
        raise NotImplementedError

    def push_to_hub(
        self,
        repo_id: str,
        *,
        commit_message: str | None = None,
        tags: str | Sequence[str] | None = None,
        max_shard_size: int | str | None = None,
        token: bool | str | None = None,
        **options: Any,
    ) -> CommitInfo:
        """Uploads in one commit. A model and its processor go to the same repository, in either order.

        `options` are `private`, `revision`, `create_pr` and `commit_description`, as in `transformers`.

            model.push_to_hub("you/rooms")
            processor.push_to_hub("you/rooms")
        """
        with TemporaryDirectory() as folder:
            staged = self.stage_for_hub(Path(folder), max_shard_size or "50GB", token)
            card = staged.card | Card({}, tags=[tags] if isinstance(tags, str) else tags or ())
            message = commit_message or f"Upload {type(self).__name__}"
            return upload(replace(staged, card=card), repo_id, commit_message=message, token=token, **options)

    def save_pretrained(self, save_directory: Any, *arguments: Any, **options: Any) -> Any:
        """As in `transformers`. With `push_to_hub=True`, the files of `push_to_hub` go to `repo_id`."""
        try:
            # First, since saving may replace the weights that the record of training is checked against.
            if options.pop("push_to_hub", False):
                repo_id = options.pop("repo_id", None) or Path(save_directory).resolve().name
                chosen = {key: options.pop(key) for key in _PUSH_OPTIONS if key in options}
                if options.get("is_main_process", True):
                    self.push_to_hub(repo_id, max_shard_size=options.get("max_shard_size"), **chosen)
        finally:
            saved = super().save_pretrained(save_directory, *arguments, **options)  # type: ignore[misc]
        return saved


class SharedModelMixin(_Shared):
    def save_pretrained(self, save_directory: Any, *arguments: Any, **options: Any) -> Any:
        """Saves as `transformers` does. With `push_to_hub=True`, the files of `push_to_hub` go to `repo_id`."""
        try:
            return super().save_pretrained(save_directory, *arguments, **options)
        finally:  # safetensors writes through a private temporary file, whose mode ignores the umask
            for path in Path(save_directory).glob("*model*.safetensors"):
                with suppress(OSError):  # some file systems have no modes
                    shutil.copymode(path.with_name(GENERATION_CONFIG_NAME), path)

    def stage_for_hub(
        self: Any, folder: Path, max_shard_size: int | str = "50GB", token: bool | str | None = None
    ) -> Staged:
        """Writes the weights, the configs, the code and the record of training to `folder`."""
        record = find_training_record(self, token)
        self.save_pretrained(folder, max_shard_size=max_shard_size)
        classes = {"AutoConfig": self.config, "AutoModelForImageTextToText": self}
        auto_map = {name: _copy_code(type(value), folder) for name, value in classes.items()}
        _write(folder / CONFIG_NAME, _read(folder / CONFIG_NAME) | {"auto_map": auto_map})
        if record:
            _write(folder / RECORD_FILE, replace(record, weights=weights_digest(folder)).to_json())
        if record and record.splits:
            _write(folder / SPLITS_FILE, record.splits)
        card = model_card(self, record) | Card({}, tags=self.model_tags or ())
        return Staged(folder, card, outdates=(*_WEIGHT_FILES, RECORD_FILE, SPLITS_FILE))


class SharedProcessorMixin(_Shared):
    model_settings: ClassVar[tuple[str, ...]] = ("detector", "backbone")
    """The settings, at any depth, that name a pretrained model."""
    reads_context = False

    @property
    def reads_images(self) -> bool:
        return True

    def stage_for_hub(
        self: Any, folder: Path, max_shard_size: int | str = "50GB", token: bool | str | None = None
    ) -> Staged:
        """Writes the tokenizer, the settings, the code and any model that is only a local folder to `folder`."""
        self.save_pretrained(folder)
        settings = bundle(_read(folder / PROCESSOR_NAME), self.model_settings, folder)
        _write(folder / PROCESSOR_NAME, settings | {"auto_map": {"AutoProcessor": _copy_code(type(self), folder)}})
        shown = {key: value for key, value in settings.items() if key not in ("auto_map", "processor_class")}
        return Staged(folder, processor_card(shown, len(self.tokenizer), self.reads_images, self.reads_context))


def _copy_code(kind: type, folder: Path) -> str:
    """Copies the code of a model and its processor, and returns the entry of `auto_map` for one of their classes."""
    ours = next(base for base in kind.__mro__ if base.__module__.rpartition(".")[0] == __package__)
    if ours is not kind:
        warnings.warn(f"the code of {kind.__name__} is not uploaded, so it will load as {ours.__name__}", stacklevel=4)
    source = Path(inspect.getfile(ours))
    # Both, since they share modules: half of an older upload's code might not fit the other half of this one's.
    for part in ("modeling", "processing"):
        file = source.with_name(f"{part}_{source.name.partition('_')[2]}")
        for path in map(Path, [file, *get_relative_import_files(file)]):
            shutil.copyfile(path, folder / path.name)
    return f"{source.stem}.{ours.__name__}"


def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _write(path: Path, value: dict[str, Any]) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8", newline="\n")
