"""A pretrained model as a column of the grid. It is asked for each text, and is not trained."""

from collections.abc import Sequence
from dataclasses import replace

from tellmore.backends.interface import Capability, LoadedModel
from tellmore.backends.own_models import context_notes
from tellmore.backends.tuned import TunedBackend
from tellmore.decoding import load_model
from tellmore.features import Picture
from tellmore.grid.design import PROMPTS, Cell, Design
from tellmore.runtime.errors import InputError

_CONTEXT_TOKENS = 128


def load_prompted(design: Design, cell: Cell) -> LoadedModel:
    """Loads a column's model. A chat model's record has the prompt for the condition's target."""
    column, condition = design.models[cell.model], cell.condition
    name, given = column.prompted, column.prompts.get(condition.target)
    model = load_model(
        design.prompted_model(cell.model),
        prompt=given,
        sentences=1,
        max_new_tokens=design.max_new_tokens,
        keep_encodings=True,
        max_image_size=design.max_image_size,
    )
    try:
        model.check_decoders(design.decoders.values())
    except InputError as error:
        raise InputError(f"{error}, as in test_decoder=g") from error
    if model.backend.can(Capability.INSTRUCTIONS):
        return replace(model, record=model.record | {"prompt": given or PROMPTS[condition.target]})
    if "prompt" not in model.record:
        raise InputError(f"{name} takes no prompt. For one of tellmore's own models, give its recipe instead")
    if condition.context and not model.backend.can(Capability.CONTEXTS):
        cause = "was trained without one" if isinstance(model.backend, TunedBackend) else "has no chat template"
        raise InputError(f"{name} {cause}, so it cannot be given a context")
    return model


def context_prompts(model: LoadedModel, pictures: Sequence[Picture], kind: str) -> tuple[list[str], list[str]]:
    """Gives each picture's prompt, which begins with its context, and warnings about missing or truncated contexts."""
    contexts = [model.backend.truncate(picture.example.context or "", _CONTEXT_TOKENS) for picture in pictures]
    prompt = model.record["prompt"]
    prompts = [f"{kind.capitalize()}: {text}\n{prompt}" if text else prompt for text, _ in contexts]
    return prompts, context_notes(pictures, [cut for _, cut in contexts], _CONTEXT_TOKENS, reads_context=True)
