"""The batches of a chat model: each question as generation will put it, and a loss on the answer alone.

Shapes: R texts, P tokens of the prompt with its image, A tokens of the answer.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from modeling_relation_transformer.generation import IGNORED_LABEL
from tellmore.backends.interface import Request
from tellmore.backends.tuned import TunedBackend
from tellmore.features import Picture
from tellmore.training.families.base import Batches, Forward, Step


class _Answers:
    """What the training loop needs of a processor. It saves the prompt beside the model's own processor."""

    def __init__(self, backend: TunedBackend) -> None:
        self._backend, self.tokenizer = backend, backend.tokenizer
        self.max_text_length = backend.prompting.max_text_length

    def labels(self, texts: Sequence[str]) -> Tensor:
        """[R, A]. A text that is cut off has no end token, so that the model does not learn to stop there."""
        rows = [torch.tensor(self._backend.answer_tokens(text)[: self.max_text_length]) for text in texts]
        return pad_sequence(rows, batch_first=True, padding_value=IGNORED_LABEL)

    def save_pretrained(self, folder: Path) -> None:
        self._backend.processor.save_pretrained(folder)
        self._backend.prompting.save(folder)


class AnswerBatches(Batches):
    def __init__(self, recipe: Any, pictures: Sequence[Picture], backend: TunedBackend) -> None:
        super().__init__(recipe, pictures, pictures, _Answers(backend))
        self._backend = backend

    def set_mode(self, model: Any, dropout: bool) -> None:
        model.eval().get_decoder().train(dropout)  # the vision tower's output is cached, so it must not vary

    def inputs(self, images: Sequence[int]) -> dict[str, Any]:
        return self._backend.encode([Request(self.features[image]) for image in images])

    def summed_loss(self, forward: Forward, images: Sequence[int], step: Step) -> Tensor:
        inputs = self.inputs([image for image in images for _ in self.texts[image]])
        labels = self.labels(images).to(self._backend.model.device)
        if self._backend.model.config.is_encoder_decoder:
            logits = forward(**inputs, labels=labels).logits
        else:
            kept = {"logits_to_keep": labels.shape[1]} if self._backend.takes("logits_to_keep") else {}
            logits = forward(**self._continued(inputs, labels[:, :-1]), **kept, use_cache=False).logits
        logits = logits[:, -labels.shape[1] :].float()
        return F.cross_entropy(logits.flatten(0, 1), labels.flatten(), ignore_index=IGNORED_LABEL, reduction="sum")

    def _continued(self, inputs: dict[str, Any], answers: Tensor) -> dict[str, Any]:
        """Lengthens each input of [R, P, ...] by the answers. One such as the tokens' types keeps its last value."""
        size, written = inputs["input_ids"].shape, answers != IGNORED_LABEL
        # InstructBLIP pads between the image and the prompt, which would shift the positions that generation gives.
        padding_first = inputs["attention_mask"].argsort(dim=1, stable=True)
        inputs = inputs | {name: inputs[name].gather(1, padding_first) for name in ("input_ids", "attention_mask")}
        added = {
            name: value[:, -1:].expand(-1, answers.shape[1], *value.shape[2:])
            for name, value in inputs.items()
            if name.endswith(("token_type_ids", "cross_attention_mask")) and value.shape[:2] == size
        }
        if self._backend.model.config.model_type == "paligemma":  # its prompt, of type 0, is read in both directions
            added["token_type_ids"] = written
        added |= {"input_ids": answers.where(written, self._backend.tokenizer.pad_token_id), "attention_mask": written}
        return inputs | {name: torch.cat([inputs[name], end.to(inputs[name])], 1) for name, end in added.items()}
