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

    `revision` names the vision tower's weights. `tiles` is whether images are split, by default not on a CPU.
    """

    def __init__(
        self, model: Any, processor: Any, options: ModelOptions, revision: str, tiles: bool | None = None
    ) -> None:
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
            self.capabilities |= Capability.JUDGING | Capability.CONTINUING
        if not model.config.is_encoder_decoder:
            self.tokenizer.padding_side = "left"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        one_tile = on_cpu if tiles is None else not tiles
        size = limit_images(processor.image_processor, options.max_image_size, on_cpu=one_tile)
        self._size, self._sizing = size, {"max_image_size": size} if size else {}
        packs = on_cpu and model.dtype == torch.float32 and model.num_parameters() <= _MOST_PACKED
        precision = "int8" if options.precision == "int8" else "fp32" if packs else None
        self._packing = PackedWeights(precision) if precision else None
        self._judge, self.encodings = PackedJudge(self), None
        if options.keep_encodings and (on_cpu or one_tile):  # a GPU would fill the disk with the output for many tiles
            images = json.loads(processor.image_processor.to_json_string())
            settings = {"revision": revision, "dtype": str(model.dtype), "images": images, **self._sizing}
            self.encodings = Cache("image-encodings", settings)

    @property
    def searching_model(self) -> Any:
        """On a CPU, a copy whose linear layers pack their weights when first used, and again once they have changed."""
        return self._packing.copy_of(self.model) if self._packing else self.model

    def takes(self, argument: str) -> bool:
        """Whether the model's forward pass has this argument."""
        return argument in inspect.signature(self.model.forward).parameters

    def question(self, request: Request) -> str:
        """Gives all that the model is told with a request's image."""
        return self.prompt or "" if request.prompt is None else request.prompt

    def answer_tokens(self, text: str) -> list[int]:
        """Gives the tokens that the model would have to generate to write this text, and to end."""
        text, first = self._escape(text.encode(errors="replace").decode()), []
        tokens = self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
        if self.chats:
            asked = self.template_tokens(Question("?"))
            whole = self.processor.apply_chat_template(self._chat(None, "?", text), tokenize=False)
            said = self.tokenizer.encode(whole, add_special_tokens=False, verbose=False)
            tokens = said[len(asked) :] if said[: len(asked)] == asked else tokens
        elif (forced := self.model.generation_config.forced_bos_token_id) is not None:
            first = [forced]
        ends = [at for at, token in enumerate(tokens) if token in self.end_tokens]
        return first + (tokens[: ends[0] + 1] if ends else tokens + self.end_tokens[:1])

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
        reusable = self.takes("mm_encoder_outputs")
        separable = hasattr(self.model.base_model, "get_image_features") and not self.model.config.is_encoder_decoder
        if reusable and separable and "pixel_values" in inputs and self._family not in _OWN_PLACEHOLDER:
            with FastLinear():
                features = self._image_features([request.picture for request in requests], inputs)
            inputs["mm_encoder_outputs"] = {"image": features}
            del inputs["pixel_values"]
        return inputs

    def _image_features(self, pictures: Sequence[Picture], inputs: dict[str, Any]) -> Any:
        """Runs the vision tower on the pictures that the cache lacks. `inputs` are those of all pictures."""
        cache, kind = self.encodings, {"dtype": self.model.dtype, "device": self.model.device}
        stored = {picture.digest: cache and cache.read_array(picture.digest) for picture in pictures}
        found = {key: torch.tensor(array, **kind) for key, array in stored.items() if array is not None}
        if missing := [picture for picture in pictures if picture.digest not in found]:
            if len(missing) < len(pictures):
                inputs = self.inputs([Request(picture) for picture in missing])
            tower = self.model.base_model.get_image_features
            arguments = {name: inputs[name] for name in inspect.signature(tower).parameters if name in inputs}
            output = tower(**arguments, return_dict=True)
            # A model with an output class of its own passes on more than one tensor an image, and is never cached.
            plain = type(output) is BaseModelOutputWithPooling and isinstance(output.pooler_output, list | tuple)
            if not (cache and plain and len(output.pooler_output) == len(missing)):
                return output
            for picture, features in zip(missing, output.pooler_output, strict=True):
                cache.write_array(picture.digest, features.float().cpu().numpy())
                found[picture.digest] = features
        return BaseModelOutputWithPooling(pooler_output=[found[picture.digest] for picture in pictures])

    def inputs(self, requests: Sequence[Request]) -> dict[str, Any]:
        """Gives the pixels and tokens of the requests, on the model's device."""
        images = [shrunk(open_image(request.image), self._size) for request in requests]
        prompts = [self.question(request) for request in requests]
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
        chats = [self._chat(*parts) for parts in zip(images, prompts, openings, strict=True)]
        return self.processor.apply_chat_template(
            chats, add_generation_prompt=not openings[0], continue_final_message=bool(openings[0]), **options
        )

    def _chat(self, image: Any, prompt: str, answer: str) -> list[dict[str, Any]]:
        question = [{"type": "image", "image": image}, {"type": "text", "text": self._escape(prompt)}]
        answered = [{"role": "assistant", "content": [{"type": "text", "text": self._escape(answer)}]}]
        return [{"role": "user", "content": question}, *(answered if answer else ())]

    def _escape(self, text: str) -> str:
        """Puts a space into each control token, such as `<image>`, so that the model reads it as text."""
        for token in self.tokenizer.get_added_vocab() if "<" in text or "[" in text else ():
            if token.startswith(("<", "[")):
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text
