"""The context LSTM's two attentions, gathered from tokens into words."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import models
from torch import Tensor

from .context_encoders import ReadContext
from .inputs import ImageTextProcessor, one_each
from .kept_encoders import keep_encoders

_SPACE = "Ġ"  # how a byte-level vocabulary spells a space


@dataclass(frozen=True)
class WordAttention:
    """Where the model looked as it wrote each of `words`. A word of several tokens has their mean.

    `image` is [words, side, side], and each map sums to 1. `context` is [words, context words]; what a row lacks of 1
    went to the encoder's special tokens.
    """

    words: list[str]
    image: np.ndarray
    context_words: list[str]
    context: np.ndarray


class LSTMProcessorExtras(ImageTextProcessor):
    """What the context LSTM's processor has only in the installed package."""

    model_settings = ()

    def word_attention(
        self, model: Any, inputs: Any, sequences: Tensor, text: str | Sequence[str | None] | None = None
    ) -> list[WordAttention]:
        """For each word of each generated text, where the model looked in the image and in the context.

            inputs = processor(images=[image], text=[context])
            (found,) = processor.word_attention(model, inputs, model.generate(**inputs), text=[context])

        `text` is what the processor was given for `inputs`.
        """
        count = len(inputs["image_features"])
        contexts = self.read_contexts([None] * count if text is None else one_each(text, count, "text"))
        lengths = [len(context.ids) if context else 0 for context in contexts]
        if "context_mask" in inputs and inputs["context_mask"].sum(1).tolist() != lengths:
            raise ValueError("text must be the contexts that these inputs were made from")
        return word_attention(model, self.tokenizer, inputs, sequences, contexts)

    def save_pretrained(self, save_directory: Any, *arguments: Any, **options: Any) -> Any:
        """Saves the frozen encoders too, so that the folder needs nothing else."""
        saved = super().save_pretrained(save_directory, *arguments, **options)
        keep_encoders(Path(save_directory), "encoders", self.encoder_settings.sources(self.reads_context))
        return saved


@torch.no_grad()
def word_attention(
    model: Any, tokenizer: Any, inputs: Mapping[str, Any], sequences: Tensor, contexts: Sequence[ReadContext | None]
) -> list[WordAttention]:
    """`sequences` begin with the start token, and each image has the same number of them in a row."""
    output = model(**{**inputs, "labels": None, "decoder_input_ids": sequences}, output_attentions=True)
    over_image, over_context = (
        attention.float().cpu().numpy() for attention in (output.image_attentions, output.context_attentions)
    )
    side, found = math.isqrt(over_image.shape[-1]), []
    for row, tokens in enumerate(sequences[:, 1:].tolist()):
        groups = _words(tokenizer, tokens)
        shares = np.zeros((len(groups), sequences.shape[1]), np.float32)
        for word, steps in enumerate(groups):
            shares[word, steps] = 1 / len(steps)
        context_words, membership = _context_words(contexts[row * len(contexts) // len(sequences)])
        found.append(
            WordAttention(
                [tokenizer.decode([tokens[step] for step in steps]).strip() for steps in groups],
                (shares @ over_image[row]).reshape(-1, side, side),
                context_words,
                shares @ over_context[row, :, : len(membership)] @ membership,
            )
        )
    return found


def _words(tokenizer: Any, tokens: list[int]) -> list[list[int]]:
    """The steps at which each word was written."""
    whole_words = isinstance(tokenizer.backend_tokenizer.model, models.WordLevel)
    groups: list[list[int]] = []
    for step, token in enumerate(tokens):
        if token == tokenizer.eos_token_id:
            break
        if token not in tokenizer.all_special_ids:
            if whole_words or not groups or tokenizer.convert_ids_to_tokens(token).startswith(_SPACE):
                groups.append([])
            groups[-1].append(step)
    return [steps for steps in groups if tokenizer.decode([tokens[step] for step in steps]).strip()]


def _context_words(context: ReadContext | None) -> tuple[list[str], np.ndarray]:
    """The words, and [tokens, words] with a 1 where a token ends in a word."""
    if context is None:
        return [], np.zeros((0, 0), np.float32)
    words = list(re.finditer(r"\S+", context.kept))
    inside = [[word.start() < end <= word.end() for word in words] for _, end in context.spans]
    return [word[0] for word in words], np.array(inside, np.float32)
