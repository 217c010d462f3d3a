"""PEFT adapters: the model that one adapts, and applying it."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import ADAPTER_CONFIG, model_file, revision
from tellmore.runtime.storage import digest


@dataclass(frozen=True)
class Adapter:
    """An adapter's folder or Hub name, and its `base` model at the `commit` that it was trained on, if known."""

    name: str
    base: str
    commit: str | None
    config: Mapping[str, Any]

    @classmethod
    def at(cls, name: str) -> "Adapter | None":
        """Gives None for a whole model, also one whose folder holds an adapter too: `transformers` loads both."""
        if Path(name, "config.json").is_file() or (path := model_file(name, ADAPTER_CONFIG)) is None:
            return None
        config = read_json(path)
        base = config.get("base_model_name_or_path") if isinstance(config, dict) else None
        if not isinstance(base, str) or not base:
            raise InputError(f"{path}: base_model_name_or_path must name the model that this adapter is for")
        is_folder = Path(base).is_dir()
        if not is_folder and (Path(base).is_absolute() or base.startswith(".") or base.count("/") > 1):
            raise InputError(f"{name} adapts the model in {base}, which is gone. Correct that path in {path.name}")
        if not Path(base, "config.json").is_file() and model_file(base, ADAPTER_CONFIG):
            raise InputError(f"{name} adapts {base}, which is itself an adapter. Merge that one first")
        return cls(name, base, None if is_folder else config.get("revision"), config)

    @property
    def base_revision(self) -> str:
        return revision(self.base, self.commit)

    @property
    def revision(self) -> str:
        """Names the weights of the two together."""
        return digest([revision(self.name), self.base_revision])

    @contextmanager
    def being_loaded(self) -> Iterator[None]:
        """PEFT does not check its settings, and fails on one of the wrong type wherever it first uses it."""
        try:
            yield
        except (KeyError, TypeError) as error:
            raise InputError(f"{self.name}: PEFT cannot use a value in its {ADAPTER_CONFIG}: {error}") from error

    def applied_to(self, base: Any) -> tuple[Any, bool]:
        """Gives a model with the adapter's changes, and whether they are all in its language model.

        The two are merged only in fp32, since half precision would round much of a small change away.
        """
        from peft import PeftModel, get_peft_model_state_dict

        language = tuple(f"base_model.model.{name}." for name in language_parts(base))
        head, words = base.get_output_embeddings(), base.get_input_embeddings()
        with warnings.catch_warnings(), self.being_loaded():
            warnings.filterwarnings("error", "Found missing adapter keys")  # PEFT would go on without them
            try:
                adapted = PeftModel.from_pretrained(base, self.name, torch_device="cpu")
            except UserWarning as missing:
                raise InputError(f"{self.name} does not fit {self.base}: {str(missing)[:200]}") from None
        config = adapted.active_peft_config
        if config.is_prompt_learning:
            raise InputError(f"{self.name}: a {config.peft_type.value} adapter cannot be merged. Use one such as LoRA")
        changed = get_peft_model_state_dict(adapted, save_embedding_layers=False)
        sees_as_before = all(name.startswith(language) for name in changed)
        if base.dtype != torch.float32:
            return adapted.get_base_model(), sees_as_before
        is_wrapped = base.get_output_embeddings() is not head or base.get_input_embeddings() is not words
        if is_wrapped and head.weight is words.weight:  # merging into one would change the other too
            head.weight = torch.nn.Parameter(head.weight.detach().clone())
            base.config.tie_word_embeddings = base.config.get_text_config().tie_word_embeddings = False
        return adapted.merge_and_unload(safe_merge=True), sees_as_before


def weights_revision(name: str) -> str:
    """The revision of a model, or of an adapter together with its base."""
    adapter = Adapter.at(name)
    return adapter.revision if adapter else revision(name)


def language_parts(model: Any) -> dict[str, Any]:
    """A model's text decoder and then its output layer, by their names. The rest makes an image into tokens."""
    names = {module: name for name, module in model.named_modules()}
    return {names[part]: part for part in (model.get_decoder(), model.get_output_embeddings()) if names.get(part)}
