"""The files and the card of an adapter, or of a chat model that was fine-tuned whole."""

import logging
import shutil
from pathlib import Path

import torch

from modeling_relation_transformer.cards import REPO, Card, plain
from modeling_relation_transformer.model_card import folded_yaml, training_card
from modeling_relation_transformer.training_record import RECORD_FILE, SPLITS_FILE, saved_record, weights_digest
from modeling_relation_transformer.uploading import Staged
from tellmore.backends.adapters import Adapter
from tellmore.backends.loading import load_parts
from tellmore.backends.tuned import Prompting
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import ADAPTER_CONFIG, PROMPT_FILE
from tellmore.runtime.storage import write_json

_log = logging.getLogger(__name__)
_WEIGHTS = ("adapter_model.safetensors", "model*.safetensors", "model.safetensors.index.json")
_SETTINGS = ("*config.json", "tokenizer.*", "special_tokens_map.json", "added_tokens.json", "chat_template.*")
_VOCABULARY = ("vocab.*", "merges.txt", "*.model")
_OUTDATES = (*_WEIGHTS, "config.json", ADAPTER_CONFIG, PROMPT_FILE, RECORD_FILE, SPLITS_FILE)


def is_tuned(checkpoint: Path) -> bool:
    return (checkpoint / ADAPTER_CONFIG).is_file() or (checkpoint / PROMPT_FILE).is_file()


def stage_tuned(checkpoint: Path, folder: Path) -> Staged:
    """An adapter of a model that is only on this disk would be of no use to others, so the two are merged."""
    name, record = str(checkpoint), saved_record(checkpoint.resolve())
    adapter, prompting = Adapter.at(name), Prompting.of(name)
    base = adapter.base if adapter and not Path(adapter.base).is_dir() else None
    if adapter and not base:
        _log.info("%s adapts a local model, so the two are published as one", name)
        parts = load_parts(name, torch.float32)
        parts.model.save_pretrained(folder)
        parts.processor.save_pretrained(folder)
    else:
        if not any(checkpoint.glob("*model*.safetensors")):
            raise InputError(f"{name}: there are no weights in safetensors files. Save them with save_pretrained")
        for path in {path for pattern in (*_WEIGHTS, *_SETTINGS, *_VOCABULARY) for path in checkpoint.glob(pattern)}:
            shutil.copyfile(path, folder / path.name)
    if prompting:
        prompting.save(folder)
    if record:
        write_json(folder / RECORD_FILE, record.to_json() | {"weights": weights_digest(folder)})
    if record and record.splits:
        write_json(folder / SPLITS_FILE, record.splits)
    what = f"A PEFT adapter of {plain(base)}, whose licence applies too." if base else "A fine-tuned chat model."
    card = training_card([f"## Model\n\n{what}"], record, code=False)
    facts = {"library_name": "peft" if base else "transformers", "base_model": base}
    return Staged(folder, card | Card({"processor": _use(prompting)}, facts), outdates=_OUTDATES)


def _use(prompting: Prompting | None) -> str:
    text = f"""## Use

```sh
tellmore describe photo.jpg --model {REPO}
```

`AutoModelForImageTextToText.from_pretrained("{REPO}")` loads it too, where `peft` is installed."""
    if prompting is None:
        return text
    context = " A context goes before it, on a line that begins with the heading and a colon."
    advice = f"Ask it with the prompt of its training.{context * (prompting.context_heading is not None)}"
    return f"{text}\n{advice}\n\n{folded_yaml('The prompt', vars(prompting))}"
