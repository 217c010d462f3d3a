"""Asking a chat model many questions about an image in one forward pass.

The questions form a tree of tokens that grows out of the image's tokens. Each token attends only to its ancestors, and
has the position that it would have in its question alone. So the answers are those of asking one by one.
"""

import logging
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from modeling_relation_transformer.kernels import FastLinear
from tellmore.backends.interface import Question, Request
from tellmore.backends.local import repeat_rows
from tellmore.features import Picture
from tellmore.runtime.errors import InputError, first_line

if TYPE_CHECKING:
    from tellmore.backends.pretrained import PretrainedBackend

_TOKENS_A_PASS = 512  # attention grows with the square of this, and on a CPU would soon cost more than the image does
_TOLERANCE = {torch.float32: 0.01}  # of a log-probability; half precision gets 0.5
_PROBES = (Question("Is there a dog?"), Question("Is there a red chair by the door?"), Question("Are they outside?"))
_log = logging.getLogger(__name__)


class PackedJudge:
    """Packs the questions if the model allows it, which is checked once against asking alone."""

    def __init__(self, backend: "PretrainedBackend") -> None:
        self._backend = backend
        self._spellings: dict[str, list[int]] = {}
        self.packs: bool | None = None

    @torch.no_grad()
    def ask(self, picture: Picture, questions: Sequence[Question]) -> list[list[float]]:
        if not questions:
            return []
        with FastLinear():
            inputs = self._backend.encode([Request(picture, _PROBES[0].text)])
            if self.packs is None:
                self.packs = self._can_pack(picture, inputs)
            return self._packed(inputs, questions) if self.packs else self._alone(picture, inputs, questions)

    def _can_pack(self, picture: Picture, inputs: dict[str, Any]) -> bool:
        """Some models make their own masks or positions, and would give other answers without an error."""
        alone = torch.tensor(self._alone(picture, inputs, _PROBES))
        try:
            gap = (torch.tensor(self._packed(inputs, _PROBES)) - alone).abs().max()
        except (RuntimeError, ValueError, TypeError, IndexError) as error:
            cause = first_line(error)
        else:
            if gap <= _TOLERANCE.get(self._backend.model.dtype, 0.5):
                return True
            cause = f"its answers change by {gap:.2g}"
        _log.warning("this judge cannot take several questions at once (%s), so it is asked one by one", cause)
        return False

    def _alone(self, picture: Picture, encoded: dict[str, Any], questions: Sequence[Question]) -> list[list[float]]:
        answers = []
        for question in questions:
            inputs = self._backend.inputs([Request(picture, question.text, question.opening)])
            if "mm_encoder_outputs" in encoded:
                del inputs["pixel_values"]
                inputs["mm_encoder_outputs"] = repeat_rows(encoded["mm_encoder_outputs"])
            answers.append(self._weigh(self._backend.model(**inputs).logits[0, -1], question))
        return answers

    def _packed(self, inputs: dict[str, Any], questions: Sequence[Question]) -> list[list[float]]:
        """`inputs` are those of the first probe, whose own words are cut off."""
        model, expanded = self._backend.model, inputs["input_ids"][0].tolist()
        template, other = (self._backend.template_tokens(probe) for probe in (_PROBES[0], _PROBES[-1]))
        # What stands before the question, the image included, is the same for all.
        start = next(index for index, pair in enumerate(zip(template, other, strict=False)) if pair[0] != pair[1])
        prefix = expanded[: start - len(template)]
        tails = {question: self._backend.template_tokens(question)[start:] for question in questions}
        answers = {}
        for tree in _trees(prefix, tails):
            blocked = torch.zeros((), dtype=model.dtype).where(tree.visible(), torch.finfo(model.dtype).min)
            packed = {
                "input_ids": torch.tensor([tree.tokens]),
                "position_ids": torch.tensor([tree.positions]),
                "attention_mask": blocked[None, None],  # [1, 1, T, T]
                "logits_to_keep": torch.tensor(list(tree.ends.values())),
            }
            arguments = repeat_rows(inputs) | {name: value.to(model.device) for name, value in packed.items()}
            for question, logits in zip(tree.ends, model(**arguments, use_cache=False).logits[0], strict=True):
                answers[question] = self._weigh(logits, question)
        return [answers[question] for question in questions]

    def _weigh(self, logits: Tensor, question: Question) -> list[float]:
        scores = logits.float().log_softmax(0)  # [vocabulary]
        return [scores[self._tokens_of(word)].logsumexp(0).item() for word in question.answers]

    def _tokens_of(self, word: str) -> list[int]:
        """Gives the tokens that spell a word, with or without a capital and a space, or else its first token."""
        if word not in self._spellings:
            tokenizer = self._backend.tokenizer
            forms = [space + form for form in (word, word.capitalize()) for space in ("", " ")]
            encoded = tokenizer(forms, add_special_tokens=False)["input_ids"]
            whole = ({ids[0] for ids in encoded if len(ids) == 1} or {encoded[1][0]}) - {tokenizer.unk_token_id}
            if not whole:
                raise InputError(f"{tokenizer.name_or_path} cannot be a judge, since it has no token for {word!r}")
            self._spellings[word] = sorted(whole)
        return self._spellings[word]


class _Tree:
    """Tokens in the order in which they were added. `ends` has the index of each question's last token."""

    def __init__(self, prefix: list[int]) -> None:
        self.tokens, self.positions = list(prefix), list(range(len(prefix)))
        self.ends: dict[Question, int] = {}
        self._root = len(prefix) - 1
        self._children: dict[tuple[int, int], int] = {}

    def add(self, question: Question, tokens: list[int]) -> None:
        node = self._root
        for token in tokens:
            if (node, token) not in self._children:
                self._children[node, token] = len(self.tokens)
                self.tokens.append(token)
                self.positions.append(self.positions[node] + 1)
            node = self._children[node, token]
        self.ends[question] = node

    def visible(self) -> Tensor:
        """[T, T]: whether the token of each row may attend to that of each column."""
        mask = torch.eye(len(self.tokens), dtype=torch.bool)
        mask[: self._root + 1, : self._root + 1] = torch.ones(self._root + 1, self._root + 1).tril()
        for (parent, _), child in self._children.items():
            mask[child] |= mask[parent]
        return mask


def _trees(prefix: list[int], tails: dict[Question, list[int]]) -> Iterator[_Tree]:
    """Fills one tree after another. Sorting keeps the questions that begin alike in the same one."""
    tree = _Tree(prefix)
    for question in sorted(tails, key=tails.__getitem__):
        if len(tree.tokens) > len(prefix) + max(_TOKENS_A_PASS, len(prefix)):
            yield tree
            tree = _Tree(prefix)
        tree.add(question, tails[question])
    yield tree
