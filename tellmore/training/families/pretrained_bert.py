"""The pretrained weights and vocabulary that a new OSCAR starts from: any BERT checkpoint, or an OSCAR one."""

import logging
import string
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer, BertForMaskedLM, PreTrainedTokenizerFast

from modeling_relation_transformer import OscarConfig, OscarForConditionalGeneration
from modeling_relation_transformer.configuration_oscar import BERT_FIELDS
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.pretrained import loading
from tellmore.training.data import in_chunks

_log = logging.getLogger(__name__)
WORDS, DECODER = "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"
WORD_BIAS = "cls.predictions.bias"
_REGION_WEIGHTS = ("bert.img_embedding.", "bert.LayerNorm.")
_JOINED = "##"
_LETTERS = string.ascii_letters + string.digits + string.punctuation + "".join(map(chr, range(0xC0, 0x180))) + "–—‘’“”…"
# With spaces, so that no word of a text can be one of them.
_SPECIAL = {f"{name}_token": f"[ {name.upper()} ]" for name in ("pad", "unk", "cls", "sep", "mask")}
_LONGEST_WORD = 500
_FORM_WEIGHT = 0.5  # how far a form moves an embedding, as a share of the usual length of one


@dataclass(frozen=True)
class PretrainedBert:
    """A checkpoint's tokenizer and weights, and in `settings` the fields of `OscarConfig` that the weights fix."""

    name: str
    tokenizer: Any
    settings: dict[str, Any]
    weights: dict[str, Tensor]

    def respelled(self, texts: Sequence[str], min_count: int) -> "PretrainedBert":
        """The same model with a `SpelledVocabulary` of these texts."""
        vocabulary = spelled_vocabulary(self.tokenizer, texts, min_count)
        tables = {name: vocabulary.embeddings(self.weights[name]) for name in (WORDS, DECODER) if name in self.weights}
        weights = {name: value for name, value in self.weights.items() if name != WORD_BIAS} | tables
        settings = self.settings | {"vocab_size": len(vocabulary.tokenizer)}
        return replace(self, tokenizer=vocabulary.tokenizer, settings=settings, weights=weights)

    def oscar(self, labels: Iterable[Tensor], **settings: Any) -> OscarForConditionalGeneration:
        """An OSCAR with these weights. A missing word bias comes from the counts in `labels`; the rest is random."""
        tokenizer, weights = self.tokenizer, self.weights
        tokens = {
            "pad_token_id": tokenizer.pad_token_id,
            "bos_token_id": tokenizer.cls_token_id,
            "eos_token_id": tokenizer.sep_token_id,
            "mask_token_id": tokenizer.mask_token_id,
        }
        about_regions = ("feature_size", "region_extractor")
        if "feature_size" in self.settings and any(self.settings[key] != settings[key] for key in about_regions):
            _log.warning("%s was trained on other region features, so its region projection starts afresh", self.name)
            weights = {name: value for name, value in weights.items() if not name.startswith(_REGION_WEIGHTS)}
        model = OscarForConditionalGeneration(OscarConfig(**self.settings | settings | tokens))
        counts = torch.zeros(model.config.vocab_size)
        for chunk in labels:
            counts += chunk[chunk >= 0].bincount(minlength=len(counts))
        model.load_state_dict({WORD_BIAS: (counts + 0.1).log()} | weights, strict=False)
        return model


def load_bert(name: str) -> PretrainedBert:
    """Loads a BERT or OSCAR checkpoint, and refuses one that lacks weights or a fitting tokenizer."""
    with loading(name, "BERT"):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in ("bert", OscarConfig.model_type):
            raise InputError(
                f"{name}: OSCAR starts from a BERT or an OSCAR checkpoint, and this is {config.model_type}"
            )
        kind: Any = BertForMaskedLM if config.model_type == "bert" else OscarForConditionalGeneration
        model, found = kind.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    absent = set(found["missing_keys"])
    if lacking := sorted(key for key in absent if not key.startswith("cls.")):  # a BERT may lack its head
        raise InputError(f"{name}: the checkpoint lacks the weights {some_of(lacking)}")
    ids = (tokenizer.pad_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id, tokenizer.mask_token_id)
    if None in ids or not len(tokenizer.all_special_ids) < len(tokenizer) <= config.vocab_size:
        raise InputError(f"{name}: it has no tokenizer that fits its weights, with [PAD], [CLS], [SEP] and [MASK]")
    settings = {key: getattr(config, key) for key in (*BERT_FIELDS, "tie_word_embeddings")}
    if isinstance(config, OscarConfig):
        settings |= {key: getattr(config, key, None) for key in ("feature_size", "region_extractor", "region_norm_eps")}
    weights = {key: value for key, value in model.state_dict().items() if key not in absent}
    return PretrainedBert(name, tokenizer, settings, weights)


@dataclass(frozen=True)
class SpelledVocabulary:
    """A vocabulary that keeps case, accents and spacing, for a BERT whose own tokenizer loses them.

    An uncased BERT reads "Eiffel's" as "eiffel ' s", and so can never write it. Here each spelling of one of its word
    pieces is a token, whose embedding starts from that piece's.
    """

    tokenizer: PreTrainedTokenizerFast
    pieces: Tensor  # [V], BERT's word piece for each token
    forms: Tensor  # [V, 3], whether it is capitalised, all capitals, and joined to the token before

    def embeddings(self, bert: Tensor) -> Tensor:
        """BERT's embeddings plus a direction for each form, so that what is known of "paris" also serves "Paris"."""
        directions = torch.randn(self.forms.shape[1], bert.shape[1], generator=torch.Generator().manual_seed(0))
        length = _FORM_WEIGHT * bert.norm(dim=1).mean()
        return bert[self.pieces] + self.forms.float() @ (directions / directions.norm(dim=1, keepdim=True) * length)


def spelled_vocabulary(bert_tokenizer: Any, texts: Sequence[str], min_count: int) -> SpelledVocabulary:
    """Builds it from the spellings that occur `min_count` times, and single characters to spell rarer words with."""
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
            yield (_JOINED if text[start - 1 : start].strip() else "") + text[start:end], piece


def _form(token: str) -> tuple[bool, bool, bool]:
    letters = token.removeprefix(_JOINED)
    return letters[:1].isupper(), len(letters) > 1 and letters.isupper(), letters != token
