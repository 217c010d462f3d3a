"""The weights that OSCAR's training starts from: any BERT checkpoint, or one of OSCAR's own."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoTokenizer, BertForMaskedLM

from modeling_relation_transformer import OscarConfig, OscarForConditionalGeneration
from modeling_relation_transformer.configuration_oscar import BERT_FIELDS
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.pretrained import loading
from tellmore.training.families.spelled_vocabulary import SpelledVocabulary

_log = logging.getLogger(__name__)
WORDS, DECODER = "bert.embeddings.word_embeddings.weight", "cls.predictions.decoder.weight"
WORD_BIAS = "cls.predictions.bias"
_REGION_WEIGHTS = ("bert.img_embedding.", "bert.LayerNorm.")


@dataclass(frozen=True)
class Start:
    """`settings` are those of `OscarConfig` that the `weights` fix. What `weights` lacks begins at random."""

    name: str
    tokenizer: Any
    settings: dict[str, Any]
    weights: dict[str, Tensor]

    def respelled(self, vocabulary: SpelledVocabulary) -> "Start":
        tables = {name: vocabulary.embeddings(self.weights[name]) for name in (WORDS, DECODER) if name in self.weights}
        weights = {name: value for name, value in self.weights.items() if name != WORD_BIAS} | tables
        settings = self.settings | {"vocab_size": len(vocabulary.tokenizer)}
        return replace(self, tokenizer=vocabulary.tokenizer, settings=settings, weights=weights)

    def model(self, labels: Iterable[Tensor], **settings: Any) -> OscarForConditionalGeneration:
        """`settings` are from the recipe and the data. A missing word bias comes from the counts in `labels`."""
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
        for some in labels:
            counts += some[some >= 0].bincount(minlength=len(counts))
        model.load_state_dict({WORD_BIAS: (counts + 0.1).log()} | weights, strict=False)
        return model


def load_start(name: str) -> Start:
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
    return Start(name, tokenizer, settings, weights)
