"""A vocabulary that keeps case, accents and spacing, for a BERT whose own tokenizer loses them.

An uncased BERT reads "Eiffel's" as "eiffel ' s", and so can never write it. Here each way in which the training texts
spell one of its pieces is a token, whose embedding starts from that piece's.
"""

import string
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from tellmore.training.data import in_chunks

_JOINED = "##"
_LETTERS = string.ascii_letters + string.digits + string.punctuation + "".join(map(chr, range(0xC0, 0x180))) + "–—‘’“”…"
# With spaces, so that no word of a text can be one of them.
_SPECIAL = {f"{name}_token": f"[ {name.upper()} ]" for name in ("pad", "unk", "cls", "sep", "mask")}
_LONGEST_WORD = 500
_FORM_WEIGHT = 0.5  # how far a form moves an embedding, as a share of the usual length of one


@dataclass(frozen=True)
class SpelledVocabulary:
    """For each token, BERT's piece, and whether it is capitalised, all capitals, and joined to the token before."""

    tokenizer: PreTrainedTokenizerFast
    pieces: Tensor  # [V]
    forms: Tensor  # [V, 3]

    def embeddings(self, bert: Tensor) -> Tensor:
        """Each form adds a direction of its own, so that what is learned about "paris" also serves "Paris"."""
        directions = torch.randn(self.forms.shape[1], bert.shape[1], generator=torch.Generator().manual_seed(0))
        length = _FORM_WEIGHT * bert.norm(dim=1).mean()
        return bert[self.pieces] + self.forms.float() @ (directions / directions.norm(dim=1, keepdim=True) * length)


def spelled_vocabulary(bert_tokenizer: Any, texts: Sequence[str], min_count: int) -> SpelledVocabulary:
    """The spellings that occur `min_count` times, and single characters, from which any rarer word is put together."""
    counts = Counter(spelling for chunk in in_chunks(texts) for spelling in _spellings(bert_tokenizer, chunk))
    pieces = {token: getattr(bert_tokenizer, f"{name}_id") for name, token in _SPECIAL.items()}
    for (token, piece), count in counts.most_common():
        if count >= min_count:
            pieces.setdefault(token, piece)
    for letter in sorted(set(_LETTERS).union(*texts)):
        for piece in bert_tokenizer.encode(letter, add_special_tokens=False)[:1]:
            pieces.setdefault(letter, piece)
            pieces.setdefault(_JOINED + letter, piece)
    tokens = list(pieces)

    numbered = {token: number for number, token in enumerate(tokens)}
    backend = Tokenizer(
        models.WordPiece(numbered, unk_token=_SPECIAL["unk_token"], max_input_chars_per_word=_LONGEST_WORD)
    )
    backend.normalizer = normalizers.BertNormalizer(handle_chinese_chars=False, strip_accents=False, lowercase=False)
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.decoder = decoders.WordPiece(cleanup=False)
    return SpelledVocabulary(
        PreTrainedTokenizerFast(tokenizer_object=backend, **_SPECIAL),
        torch.tensor([pieces[token] for token in tokens]),
        torch.tensor([(False,) * 3 if token in _SPECIAL.values() else _form(token) for token in tokens]),
    )


def _spellings(tokenizer: Any, texts: Sequence[str]) -> Iterator[tuple[str, int]]:
    encoded = tokenizer(
        list(texts), add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True, verbose=False
    )
    for text, ids, offsets in zip(texts, encoded["input_ids"], encoded["offset_mapping"], strict=True):
        for piece, (start, end) in zip(ids, offsets, strict=True):
            yield _JOINED * bool(text[start - 1 : start].strip()) + text[start:end], piece


def _form(token: str) -> tuple[bool, bool, bool]:
    letters = token.removeprefix(_JOINED)
    return letters[:1].isupper(), len(letters) > 1 and letters.isupper(), letters != token
