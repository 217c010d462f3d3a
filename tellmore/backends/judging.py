"""Asking a chat model whether statements are true of an image."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch

from tellmore.backends.interface import Request
from tellmore.backends.local import repeat_rows
from tellmore.features import Picture
from tellmore.runtime.errors import InputError

if TYPE_CHECKING:
    from tellmore.backends.pretrained import PretrainedBackend

QUESTION = "{}\nIs this statement true of the image? Answer yes or no."


@torch.no_grad()
def log_odds(backend: "PretrainedBackend", picture: Picture, statements: Sequence[str]) -> list[float]:
    """Gives the logit of yes less that of no for each statement. The image is encoded once."""
    yes, no = _spellings(backend.tokenizer, "yes"), _spellings(backend.tokenizer, "no")
    features, scores = backend.encode([Request(picture)]).get("mm_encoder_outputs"), []
    for statement in statements:
        inputs = backend.inputs([Request(picture, QUESTION.format(statement))])
        if features:
            del inputs["pixel_values"]
            inputs["mm_encoder_outputs"] = repeat_rows(features)
        logits = backend.model(**inputs).logits[0, -1].float()  # [vocabulary]
        scores.append((logits[yes].logsumexp(0) - logits[no].logsumexp(0)).item())
    return scores


def _spellings(tokenizer: Any, word: str) -> list[int]:
    """Gives the tokens that spell a whole word, with or without a capital and a leading space."""
    forms = [space + form for form in (word, word.capitalize()) for space in ("", " ")]
    encoded = tokenizer(forms, add_special_tokens=False)["input_ids"]
    if tokens := {ids[0] for ids in encoded if len(ids) == 1} - {tokenizer.unk_token_id}:
        return sorted(tokens)
    raise InputError(f"{tokenizer.name_or_path} cannot judge statements, since it has no token for {word!r}")
