"""A checkpoint's files for the Hub: those of `push_to_hub` on its model and processor, and a study's scores."""

from dataclasses import replace
from pathlib import Path

from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor
from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING

from modeling_relation_transformer.cards import split_readme
from modeling_relation_transformer.completeness import load_complete
from modeling_relation_transformer.sharing import SharedModelMixin, SharedProcessorMixin
from modeling_relation_transformer.uploading import README, Staged
from tellmore.hub.study_card import read_study, with_study
from tellmore.hub.tuned_models import is_tuned, stage_tuned
from tellmore.records.files.text_files import open_text
from tellmore.runtime.errors import InputError
from tellmore.runtime.pretrained import ADAPTER_CONFIG, holds_model, loading


def checkpoint_folder(path: Path) -> Path | None:
    """`path`, or the best checkpoint of the training run or the study in it."""
    places = (path, path / "best", path / "model" / "best")
    return next((place for place in places if holds_model(place)), None)


def stage_checkpoint(checkpoint: Path, folder: Path, results: Path | None = None) -> Staged:
    name = str(checkpoint)
    study = read_study(results, checkpoint) if results else None
    with loading(name, "checkpoint"):
        staged = stage_tuned(checkpoint, folder) if is_tuned(checkpoint) else _stage_own(checkpoint, folder)
        card = with_study(staged.card, *study) if study else staged.card
        return replace(staged, card=card, readme=_own_readme(checkpoint))


def _stage_own(checkpoint: Path, folder: Path) -> Staged:
    name = str(checkpoint)
    config = AutoConfig.from_pretrained(name, trust_remote_code=False)
    if not issubclass(MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING.get(type(config), object), SharedModelMixin):
        raise InputError(f"{name}: a {config.model_type} model is not one of tellmore's. `hf upload` takes any")
    model = load_complete(AutoModelForImageTextToText, name, use_safetensors=True)
    processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
    if not isinstance(processor, SharedProcessorMixin) or not (checkpoint / "processor_config.json").is_file():
        raise InputError(f"{name}: there is no processor. Save it into this folder with save_pretrained")
    of_processor, of_model = processor.stage_for_hub(folder), model.stage_for_hub(folder)
    return Staged(folder, of_processor.card | of_model.card, outdates=of_model.outdates)


def _own_readme(checkpoint: Path) -> str | None:
    if not (checkpoint / README).is_file():
        return None
    with open_text(checkpoint / README) as file:
        text = file.read()
    split_readme(text)  # bad metadata is refused before anything is sent
    if "[More Information Needed]" in text and (checkpoint / ADAPTER_CONFIG).is_file():
        return None  # PEFT's empty form, which names the base model's folder
    return text
