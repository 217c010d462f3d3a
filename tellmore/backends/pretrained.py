"""The back end of any `AutoModelForImageTextToText` model, which reads pixels and a prompt."""

import inspect
import json
from collections.abc import Sequence
from typing import Any

import torch
from transformers import LogitsProcessor
from transformers.modeling_outputs import BaseModelOutputWithPooling

from modeling_relation_transformer.kernels import FastLinear
from modeling_relation_transformer.packed_weights import PackedWeights
from tellmore.backends.image_size import limit_images, shrunk
from tellmore.backends.interface import Capability, ModelOptions, Question, Request
from tellmore.backends.judging import PackedJudge
from tellmore.backends.local import LocalBackend
from tellmore.backends.logits_processors import SentenceCount, TextStart
from tellmore.backends.models import default_prompt
from tellmore.features import Picture
from tellmore.features.cache import Cache
from tellmore.runtime.images import open_image

_TOKENS_PER_SENTENCE = 40
_PAPER_LIMIT = 100
_MOST_PACKED = 1_000_000_000  # parameters; packing keeps a second copy of them
# Captioners whose processor puts in the image's tokens itself, with the prompt that each gets if the user gives none.
_OWN_PLACEHOLDER = {"blip-2": None, "instructblip": "Describe this image.", "florence2": "<CAPTION>"}


class PretrainedBackend(LocalBackend):
    """Runs a chat model or a plain captioner.

    A chat model is asked for `options.sentences` sentences and held to them; 0 leaves the length to the model. A model
    without a chat template is a captioner: it gets only the prompt that the user gives, and ends where it likes.
    """

    def __init__(self, model: Any, processor: Any, options: ModelOptions, revision: str) -> None:
        self._family, on_cpu = model.config.model_type, model.device.type == "cpu"
        self.chats = bool(getattr(processor, "chat_template", None))
        self.sentences = options.sentences if self.chats else 0
        usual = default_prompt(self.sentences) if self.chats else _OWN_PLACEHOLDER.get(self._family)
        self.prompt = usual if options.prompt is None else options.prompt
        limit = options.max_new_tokens or max(_PAPER_LIMIT, _TOKENS_PER_SENTENCE * self.sentences)
        super().__init__(model, processor, limit)
        if self.chats:
            self.capabilities |= Capability.INSTRUCTIONS
        if self.chats and not model.config.is_encoder_decoder:
            self.capabilities |= Capability.JUDGING
        if not model.config.is_encoder_decoder:
            self.tokenizer.padding_side = "left"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        size = limit_images(processor.image_processor, options.max_image_size, on_cpu=on_cpu)
        self._size, self._sizing = size, {"max_image_size": size} if size else {}
        packs = on_cpu and model.dtype == torch.float32 and model.num_parameters() <= _MOST_PACKED
        precision = "int8" if options.precision == "int8" else "fp32" if packs else None
        self._packed = PackedWeights(precision).copy_of(model) if precision else model
        self._judge, self._cache = PackedJudge(self), None
        if options.keep_encodings and on_cpu:  # where the vision tower is most of a text's cost
            images = json.loads(processor.image_processor.to_json_string())
            settings = {"revision": revision, "dtype": str(model.dtype), "images": images, **self._sizing}
            self._cache = Cache("image-encodings", settings)

    @property
    def searching_model(self) -> Any:
        """On a CPU, a copy whose linear layers pack their weights when first used. The vision tower's never are."""
        return self._packed

    def record(self) -> dict[str, Any]:
        return {
            "prompt": self.prompt,
            "sentences": self.sentences or None,
            "max_new_tokens": self.max_new_tokens,
            "image_splitting": getattr(self.processor.image_processor, "do_image_splitting", None),
            **self._sizing,
        }

    def constraints(self, start: TextStart) -> list[LogitsProcessor]:
        if not self.sentences or not self.end_tokens:
            return []
        return [SentenceCount(self.sentences, self.tokenizer, self.end_tokens, start)]

    def truncate(self, text: str, max_tokens: int) -> tuple[str, bool]:
        tokens = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        return self.tokenizer.decode(tokens[:max_tokens]), len(tokens) > max_tokens

    def judge(self, picture: Picture, questions: Sequence[Question]) -> list[list[float]]:
        return (
            self._judge.ask(picture, questions) if self.can(Capability.JUDGING) else super().judge(picture, questions)
        )

    def template_tokens(self, question: Question) -> list[int]:
        """Gives the tokens of a question in the chat template, with a placeholder for the image."""
        template = self._apply_template([None], [question.text], [question.opening], tokenize=False)[0]
        return self.tokenizer.encode(template, add_special_tokens=False)

    @torch.no_grad()
    def encode(self, requests: Sequence[Request]) -> dict[str, Any]:
        """Runs the vision tower here where the model allows it, so that all decoders share its output."""
        inputs = self.inputs(requests)
        reusable = "mm_encoder_outputs" in inspect.signature(self.model.forward).parameters
        separable = hasattr(self.model.base_model, "get_image_features") and not self.model.config.is_encoder_decoder
        if reusable and separable and "pixel_values" in inputs and self._family not in _OWN_PLACEHOLDER:
            with FastLinear():
                features = self._image_features([request.picture for request in requests], inputs)
            inputs["mm_encoder_outputs"] = {"image": features}
            del inputs["pixel_values"]
        return inputs

    def _image_features(self, pictures: Sequence[Picture], inputs: dict[str, Any]) -> Any:
        """Runs the vision tower on the pictures that the cache lacks. `inputs` are those of all pictures."""
        stored = {picture.digest: self._cache and self._cache.read_array(picture.digest) for picture in pictures}
        found = {key: torch.tensor(array, dtype=self.model.dtype) for key, array in stored.items() if array is not None}
        if missing := [picture for picture in pictures if picture.digest not in found]:
            if len(missing) < len(pictures):
                inputs = self.inputs([Request(picture) for picture in missing])
            tower = self.model.base_model.get_image_features
            arguments = {name: inputs[name] for name in inspect.signature(tower).parameters if name in inputs}
            output = tower(**arguments, return_dict=True)
            # A model with an output class of its own passes on more than one tensor an image, and is never cached.
            plain = type(output) is BaseModelOutputWithPooling and isinstance(output.pooler_output, list | tuple)
            if not (self._cache and plain and len(output.pooler_output) == len(missing)):
                return output
            for picture, features in zip(missing, output.pooler_output, strict=True):
                self._cache.write_array(picture.digest, features.float().numpy())
                found[picture.digest] = features
        return BaseModelOutputWithPooling(pooler_output=[found[picture.digest] for picture in pictures])

    def inputs(self, requests: Sequence[Request]) -> dict[str, Any]:
        """Gives the pixels and tokens of the requests, on the model's device."""
        images = [shrunk(open_image(request.image), self._size) for request in requests]
        prompts = [self.prompt or "" if request.prompt is None else request.prompt for request in requests]
        if self.chats:
            options = {"return_dict": True, "return_tensors": "pt", "processor_kwargs": {"padding": True}}
            openings = [request.opening for request in requests]
            inputs = self._apply_template(images, prompts, openings, tokenize=True, **options)
        elif self._family in _OWN_PLACEHOLDER:
            inputs = self.processor(images=images, text=prompts, padding=True, return_tensors="pt")
        else:
            placeholder = str(getattr(self.processor, "image_token", None) or "")
            texts = [prompt if placeholder in prompt else placeholder + prompt for prompt in prompts]
            text_arguments = {"text": texts, "padding": True} if any(texts) else {}
            inputs = self.processor(images=images, **text_arguments, return_tensors="pt")
        inputs.pop("labels", None)  # PaliGemma's processor adds them
        return dict(inputs.to(self.model.device, dtype=self.model.dtype))

    def _apply_template(
        self, images: Sequence[Any], prompts: Sequence[str], openings: Sequence[str], **options: Any
    ) -> Any:
        """All or none of a batch's answers have an opening."""
        chats = []
        for image, prompt, opening in zip(images, prompts, openings, strict=True):
            question = [{"type": "image", "image": image}, {"type": "text", "text": self._escape(prompt)}]
            answer = [{"role": "assistant", "content": [{"type": "text", "text": self._escape(opening)}]}]
            chats.append([{"role": "user", "content": question}, *(answer if opening else ())])
        return self.processor.apply_chat_template(
            chats, add_generation_prompt=not openings[0], continue_final_message=bool(openings[0]), **options
        )

    def _escape(self, text: str) -> str:
        """Puts a space into each control token, such as `<image>`, so that the model reads it as text."""
        for token in self.tokenizer.get_added_vocab():
            if token.startswith(("<", "[")):
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text
