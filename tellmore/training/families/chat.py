"""Fine-tuning a pretrained image-text-to-text model: with LoRA, or all of its language model."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import torch
from accelerate.utils import set_seed
from pydantic import Field, model_validator

from tellmore.backends.adapters import Adapter, language_parts
from tellmore.backends.interface import ModelOptions, Request
from tellmore.backends.loading import half_or_full, load_parts
from tellmore.backends.models import DEFAULT_MODEL
from tellmore.backends.tuned import Prompting, TunedBackend
from tellmore.features import Picture, Regions
from tellmore.features.cache import fill
from tellmore.runtime.devices import find_device
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.pretrained import loading, revision
from tellmore.training.checkpoint import Checkpoint
from tellmore.training.data import Splits
from tellmore.training.families.answers import AnswerBatches
from tellmore.training.families.base import Batches, Decay, Recipe, Schedule, Settings

_OF_LORA = {"rank": "r", "alpha": "lora_alpha", "dropout": "lora_dropout", "layers": "target_modules"}


class ChatSettings(Settings):
    """How a chat model is asked, and which of its weights learn.

    Args:
        prompt: By default "Describe this image."
        context_heading: The word that begins the context's line. `use_context=false` leaves that line out.
        max_context_length: In tokens.
        max_text_length: In tokens, in training and as the default limit afterwards.
        max_image_size: The longest side in pixels, as `--max-image-size`.
        tiles: Splits a large image on every device. A GPU does not cache it then.
        full: Trains the whole language model, and saves a whole model. Lower `learning_rate` to about 2e-5.
        rank: LoRA's, as are `alpha` and `dropout`.
        layers: Those of the language model to adapt, such as `[q_proj, v_proj]`. By default all linear ones.
        gradient_checkpointing: Saves memory, and takes longer.
        fsdp: Shards the trained weights, their gradients and Adam's state. Each process also keeps one whole copy, to
            validate and save, so the weights must fit on one device. It takes no `ema_decay` and no fp16.
    """

    type: Literal["chat"] = "chat"
    prompt: str | None = None
    context_heading: str = Field("Context", min_length=1)
    max_context_length: int = Field(128, gt=0)
    max_text_length: int = Field(128, gt=1)
    max_image_size: int | None = Field(None, ge=32)
    tiles: bool = False
    full: bool = False
    rank: int = Field(16, gt=0)
    alpha: int = Field(32, gt=0)
    dropout: float = Field(0.0, ge=0, lt=1)
    layers: tuple[str, ...] | None = Field(None, min_length=1)
    gradient_checkpointing: bool = False
    fsdp: bool = False


class ChatRecipe(Recipe):
    adjustable = frozenset(ChatSettings.model_fields) - {"type"}
    inherited = frozenset()
    saves_plain_weights = False

    model: ChatSettings = ChatSettings.model_validate({})
    start_from: str = Field(DEFAULT_MODEL, min_length=1)
    use_context: bool = True
    epochs: int = Field(3, gt=0)
    batch_size: int = Field(8, gt=0)
    schedule: Schedule = "cosine"
    learning_rate: float = Field(4e-4, gt=0)
    warmup_steps: int = Field(10, ge=0)
    adam_betas: tuple[Decay, Decay] = (0.9, 0.999)
    adam_epsilon: float = Field(1e-8, gt=0)

    @model_validator(mode="after")
    def _check_methods(self) -> "ChatRecipe":
        if self.self_critical:
            raise ValueError("self-critical training is for tellmore's own models")
        if self.model.fsdp and self.ema_decay:
            raise ValueError("model.fsdp keeps no moving average: set ema_decay=null")
        return self

    @property
    def start(self) -> Checkpoint:
        return Checkpoint.named(self.start_from)

    @property
    def scores_start(self) -> bool:
        return Prompting.of(self.start.name) is not None

    @property
    def shards(self) -> bool:
        return self.model.fsdp

    @property
    def reads_context(self) -> bool:
        return self.use_context

    def record(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"model": self._settings().model_dump(mode="json")}

    @property
    def ignored_keys(self) -> list[str]:
        is_continued = not self.model.full and Adapter.at(self.start.name)
        return [f"model.{key}" for key in _OF_LORA if is_continued and key in self.model.model_fields_set]

    def _settings(self) -> ChatSettings:
        """A tuned model is asked as before, unless the recipe says otherwise. An adapter keeps its own shape."""
        earlier, adapter, given = Prompting.of(self.start.name), Adapter.at(self.start.name), self.model
        asked = vars(earlier).items() if earlier else ()
        kept = {key: value for key, value in asked if value is not None and key not in given.model_fields_set}
        if adapter and not given.full:
            kept |= {key: adapter.config.get(theirs, getattr(given, key)) for key, theirs in _OF_LORA.items()}
            kept["layers"] = None
        return given.model_copy(update=kept)

    def check(self, pictures: Sequence[Picture]) -> None:
        self._backend(pictures, with_context=False)

    def setup(self, splits: Splits) -> tuple[TunedBackend, Batches]:
        backend = self._backend(splits.train, with_context=self.use_context and splits.has_contexts)
        backend.prepare(splits.train)
        _encode(backend, [*splits.train, *splits.validation])
        return backend, self.batches_for(backend, splits)

    def extract(self, pictures: Sequence[Picture]) -> Sequence[Regions]:
        backend = self._backend(pictures, with_context=False)
        if not (_encode(backend, pictures) and backend.encodings):
            raise InputError(f"{self.start_from}: the output of this kind of vision tower cannot be cached")
        return [Regions((), backend.encodings, picture.digest) for picture in pictures]

    def build(self, splits: Splits) -> tuple[Any, Batches]:
        backend, batches = self.setup(splits)
        return backend.model, batches

    def batches_for(self, backend: Any, splits: Splits) -> Batches:
        return AnswerBatches(self, splits.train, backend)

    def _backend(self, pictures: Sequence[Picture], with_context: bool) -> TunedBackend:
        """Holds the model to train. Only frozen weights may be in half precision."""
        settings, name, device = self._settings(), self.start.name, find_device()
        if regions := pictures[0].example.regions:
            raise InputError(f"{name} reads images, not {regions.file.path}")
        is_exact = settings.full or self.mixed_precision in ("no", "fp16")
        with loading(name):
            dtype = half_or_full("fp32" if is_exact else "auto", device)
            parts, adapter = load_parts(name, dtype, adapted=settings.full), Adapter.at(name)
            if parts.model.config.model_type == "blip":
                raise InputError(f"{name}: BLIP rewrites its prompt when it generates, so it cannot be fine-tuned here")
            set_seed(self.seed)
            sees_as_loaded = self._unfreeze(parts.model.requires_grad_(False), adapter)
        if settings.gradient_checkpointing:
            enable = getattr(parts.model, "activation_checkpointing_enable", None)  # its name from transformers 5.23
            (enable or parts.model.gradient_checkpointing_enable)({"use_reentrant": False})
        heading = settings.context_heading if with_context else None
        vision = parts.vision if sees_as_loaded else parts.revision
        limits = settings.max_context_length, settings.max_text_length, settings.max_image_size
        prompting, options = (
            Prompting(settings.prompt, heading, *limits, settings.tiles),
            ModelOptions(keep_encodings=True),
        )
        return TunedBackend(parts.model.to(device).eval(), parts.processor, options, vision, prompting)

    def _unfreeze(self, model: Any, adapter: Adapter | None) -> bool:
        """Tells whether the vision tower is still as it was loaded. An adapter's part in it is not trained."""
        if not (parts := language_parts(model)) or model.get_decoder() not in parts.values():
            raise InputError(f"{self.start_from}: its language model cannot be told from its vision tower")
        if self.model.full:
            for part in parts.values():
                part.requires_grad_(True)
        elif adapter:
            with adapter.being_loaded():
                missing = model.load_adapter(adapter.name, is_trainable=True).missing_keys
            if missing:
                raise InputError(f"{adapter.name} does not fit {adapter.base}: it lacks {some_of(sorted(missing), 2)}")
        else:
            self._add_lora(model, *next(iter(parts.items())))
        language = {weight for part in language_parts(model).values() for weight in part.parameters()}
        added = [weight for weight in model.parameters() if weight.requires_grad]
        for weight in added:
            weight.requires_grad_(weight in language).data = weight.data.float()
        return language.issuperset(added)

    def _add_lora(self, model: Any, prefix: str, decoder: Any) -> None:
        from peft import LoraConfig

        settings, base = self.model, Path(self.start.name)
        linear = {name.rpartition(".")[2] for name, layer in decoder.named_modules() if type(layer) is torch.nn.Linear}
        if unknown := [name for name in settings.layers or () if name not in linear]:
            raise InputError(f"model.layers: there is no {some_of(unknown)}. Choose from {', '.join(sorted(linear))}")
        names = "|".join(map(re.escape, sorted(settings.layers or linear - {"lm_head"})))
        config = LoraConfig(
            r=settings.rank,
            lora_alpha=settings.alpha,
            lora_dropout=settings.dropout,
            target_modules=rf"{re.escape(prefix)}\.(.*\.)?({names})",
            revision=None if base.is_dir() else revision(self.start.name),
        )
        model.name_or_path = str(base.resolve()) if base.is_dir() else self.start.name  # the adapter records it
        model.add_adapter(config)


def _encode(backend: TunedBackend, pictures: Sequence[Picture]) -> bool:
    """Caches the vision tower's output for each picture, and tells whether this model's can be cached at all."""
    backend.encode([Request(pictures[0])])
    if not ((cache := backend.encodings) and cache.has_array(pictures[0].digest)):
        return False
    requests = {picture.digest: Request(picture) for picture in pictures}

    def store(_: Sequence[str], batch: list[Request]) -> None:
        backend.encode(batch)

    fill(
        "Encoding images",
        cache.folder,
        [*requests],
        size=1,
        has=cache.has_array,
        read=requests.__getitem__,
        store=store,
    )
    return True
