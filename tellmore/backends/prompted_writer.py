"""Writing with any `AutoModelForImageTextToText` model, from pixels and a prompt."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import LogitsProcessor

from tellmore.backends.encodings import KeptEncodings
from tellmore.backends.length import SentenceCount, TextStart
from tellmore.backends.writer import Writer
from tellmore.features import Picture
from tellmore.runtime.images import open_image

_TOKENS_A_SENTENCE = 40
_PAPER_LIMIT = 100
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def sentence_count(sentences: int) -> str:
    number = _NUMBERS[sentences - 1] if sentences <= len(_NUMBERS) else sentences
    return f"{number} sentence{'s' * (sentences > 1)}"


def default_prompt(sentences: int) -> str:
    return f"Describe this image in {sentence_count(sentences)}." if sentences else "Describe this image."


@dataclass(frozen=True)
class Request:
    """What a chat model is asked, and the words that open its answer, which are not part of the text."""

    prompt: str
    opening: str = ""


class PromptedWriter(Writer):
    """A chat model is asked for `sentences` sentences and held to them; 0 leaves the length to the model.

    A model without a chat template is a plain captioner: it gets only the prompt that the user gives, and stops when
    it will.
    """

    batch_size = 16
    kept: KeptEncodings | None = None

    def __init__(
        self, model: Any, processor: Any, prompt: str | None, sentences: int, max_new_tokens: int | None = None
    ) -> None:
        self.processor, self.chats = processor, bool(getattr(processor, "chat_template", None))
        self.sentences = sentences if self.chats else 0
        self.prompt = default_prompt(sentences) if prompt is None and self.chats else prompt
        limit = max_new_tokens or max(_PAPER_LIMIT, _TOKENS_A_SENTENCE * self.sentences)
        super().__init__(model, processor.tokenizer, limit)
        if not model.config.is_encoder_decoder:
            self.tokenizer.padding_side = "left"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        # Splitting makes up to 17 tiles of each image, which a CPU cannot afford.
        if model.device.type == "cpu" and getattr(processor.image_processor, "do_image_splitting", False):
            processor.image_processor.do_image_splitting = False

    def record(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "sentences": self.sentences or None,
            "max_new_tokens": self.max_new_tokens,
            "image_splitting": getattr(self.processor.image_processor, "do_image_splitting", None),
        }

    def prepare(self, pictures: Sequence[Picture]) -> list[str]:
        return [picture.digest for picture in pictures]

    def constraints(self, start: TextStart) -> list[LogitsProcessor]:
        if not self.sentences or not self.end_tokens:
            return []
        return [SentenceCount(self.sentences, self.tokenizer, self.end_tokens, start)]

    @torch.no_grad()
    def encode(self, pictures: Sequence[Picture], requests: Sequence[Request] | None = None) -> dict[str, Any]:
        """`requests` ask a chat model something else of each picture. All or none of them have an opening."""
        inputs = self._inputs(pictures, requests)
        encode_images = getattr(self.model.base_model, "get_image_features", None)
        reusable = "mm_encoder_outputs" in inspect.signature(self.model.forward).parameters
        if encode_images and reusable and "pixel_values" in inputs and not self.model.config.is_encoder_decoder:

            def encode(some: Sequence[Picture]) -> Any:
                given = inputs if len(some) == len(pictures) else self._inputs(some)
                wanted = {name: given[name] for name in inspect.signature(encode_images).parameters if name in given}
                return encode_images(**wanted, return_dict=True)

            inputs["mm_encoder_outputs"] = {"image": self.kept.of(pictures, encode) if self.kept else encode(pictures)}
            del inputs["pixel_values"]
        return inputs

    def _inputs(self, pictures: Sequence[Picture], requests: Sequence[Request] | None = None) -> dict[str, Any]:
        images = [open_image(picture.path) for picture in pictures]
        if self.chats:
            inputs = self._chat_inputs(images, requests or [Request(self.prompt or "")] * len(images))
        else:
            inputs = self._captioner_inputs(images)
        return dict(inputs.to(self.model.device, dtype=self.model.dtype))

    def _chat_inputs(self, images: list[Any], requests: Sequence[Request]) -> Any:
        chats = []
        for image, request in zip(images, requests, strict=True):
            question = [{"type": "image", "image": image}, {"type": "text", "text": self._inert(request.prompt)}]
            answer = [{"role": "assistant", "content": [{"type": "text", "text": request.opening}]}]
            chats.append([{"role": "user", "content": question}, *(answer if request.opening else ())])
        return self.processor.apply_chat_template(
            chats,
            add_generation_prompt=not requests[0].opening,
            continue_final_message=bool(requests[0].opening),
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True},
        )

    def _inert(self, text: str) -> str:
        """With a space in each control token, such as `<image>`, so that the model reads it as text."""
        for token in self.tokenizer.get_added_vocab():
            if token.startswith(("<", "[")):
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _captioner_inputs(self, images: list[Any]) -> Any:
        text, placeholder = self.prompt or "", str(getattr(self.processor, "image_token", None) or "")
        if placeholder not in text:
            text = placeholder + text
        if not text:
            return self.processor(images=images, return_tensors="pt")
        return self.processor(images=images, text=[text] * len(images), padding=True, return_tensors="pt")
