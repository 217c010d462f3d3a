import pytest
import torch
import torch.nn.functional as F
from transformers import BertConfig, BertForMaskedLM

from modeling_relation_transformer import OscarConfig, OscarForConditionalGeneration
from modeling_relation_transformer.configuration_oscar import BERT_FIELDS

CLS, SEP, MASK = 2, 3, 4
CONTEXTS = torch.tensor([[7, 8, 9, 7, SEP], [SEP, 0, 0, 0, 0], [11, 5, SEP, 0, 0]])
LABELS = torch.tensor([[5, 6, 7, 8, SEP], [9, SEP, -100, -100, -100], [10, 11, 5, SEP, -100]])


def make_oscar(**settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 12, "feature_size": 10, "hidden_size": 16, "intermediate_size": 24, "max_text_length": 9}
    quiet = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "initializer_range": 0.3}
    config = OscarConfig(**sizes | quiet | {"num_hidden_layers": 3, "num_attention_heads": 4} | settings)
    return OscarForConditionalGeneration(config).eval()


@pytest.mark.parametrize("tied", [True, False])
def test_words_can_be_added_and_the_old_ones_keep_their_logits(regions, tied, tmp_path):
    model, inputs = make_oscar(tie_word_embeddings=tied), regions | {"context_ids": CONTEXTS, "labels": LABELS}
    before = model(**inputs).logits
    model.resize_token_embeddings(15, mean_resizing=False)
    model.save_pretrained(tmp_path)
    after = OscarForConditionalGeneration.from_pretrained(tmp_path)(**inputs).logits
    assert after.shape[-1] == 15
    torch.testing.assert_close(after[..., :12], before)


def one_pass(model, text, context, features, boxes):
    """The library's BERT over `text, padding, context, regions` under the paper's mask. Logits at the text."""
    bert = BertForMaskedLM(BertConfig(**{name: getattr(model.config, name) for name in BERT_FIELDS})).eval()
    assert set(bert.load_state_dict(model.state_dict(), strict=False).missing_keys) == {
        "cls.predictions.decoder.weight",
        "cls.predictions.decoder.bias",
    }
    room = model.config.max_text_length + 1
    ids = torch.cat([F.pad(text, (0, room - len(text))), context])
    words = bert.bert.embeddings(ids[None], token_type_ids=(torch.arange(len(ids)) >= room).long()[None])
    regions = model.bert.img_embedding(torch.cat([features, boxes, boxes[:, 2:] - boxes[:, :2]], 1))
    states = torch.cat([words, regions[None]], 1)
    sees = torch.zeros(states.shape[1], states.shape[1], dtype=torch.bool)
    sees[:, room:] = True
    sees[: len(text), : len(text)] = torch.ones(len(text), len(text)).tril()
    states = bert.bert.encoder(states, attention_mask=(~sees * -1e4)[None, None]).last_hidden_state
    return bert.cls(states)[0, : len(text)]


def source_of(regions, row):
    real = regions["region_mask"][row] == 1
    return CONTEXTS[row][CONTEXTS[row] != 0], regions["region_features"][row][real], regions["boxes"][row][real]


def test_the_default_size_is_the_papers():
    with torch.device("meta"):
        model = OscarForConditionalGeneration(OscarConfig(vocab_size=30_522))
    frozen = model.get_input_embeddings().weight.numel()
    assert round(model.num_parameters() / 1e6) == 111
    assert round((model.num_parameters() - frozen) / 1e6) == 88


@pytest.mark.parametrize("objective", ["masked", "next_token"])
def test_logits_equal_one_bert_pass_under_the_papers_mask(regions, objective):
    model = make_oscar(objective=objective)
    logits = model(**regions, context_ids=CONTEXTS, labels=LABELS).logits
    for row, labels in enumerate(LABELS.tolist()):
        for place in range(labels.index(SEP) + 1):
            text = torch.tensor([CLS, *labels[:place], *[MASK] * (objective == "masked")])
            expected = one_pass(model, text, *source_of(regions, row))[-1]
            torch.testing.assert_close(logits[row, place], expected, atol=1e-4, rtol=1e-4)


def test_masked_training_predicts_the_hidden_tokens_in_place(regions):
    model, seen = make_oscar().train(), []
    read = model.bert.read_text
    model.bert.read_text = lambda text, *rest: seen.append(text.ids) or read(text, *rest)
    torch.manual_seed(1)
    output = model(**regions, context_ids=CONTEXTS, labels=LABELS)
    rows, places = (seen[0] == MASK).nonzero().T
    assert rows.tolist() == [0, 1, 2]
    expected = torch.stack(
        [
            one_pass(model, seen[0][row], *source_of(regions, row))[place]
            for row, place in zip(rows, places, strict=True)
        ]
    )
    torch.testing.assert_close(output.logits, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(output.loss, F.cross_entropy(expected, LABELS[rows, places - 1], label_smoothing=0.1))


@pytest.mark.parametrize(("length", "masked"), [(1, 1), (8, 1), (13, 2), (19, 3), (38, 3)])
def test_15_percent_of_a_text_are_masked_and_at_most_three(length, masked):
    labels = F.pad(torch.full((600, length), 7), (0, 2), value=-100)
    model = make_oscar(vocab_size=100)
    text, predicted = model._training_pass(model.prepare_decoder_input_ids_from_labels(labels), None, labels)
    assert predicted.sum(1).unique().tolist() == [masked]
    assert predicted.any(0).tolist() == [True] * length + [False] * 2
    shown = text.ids[:, 1:]
    assert (shown[~predicted & (labels == 7)] == 7).all()
    assert (shown[predicted] == MASK).float().mean() == pytest.approx(0.8, abs=0.05)
    assert (shown[predicted] == 7).float().mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize("copy_context", [False, True])
def test_next_token_training_learns_from_every_token_and_can_drop_the_worst(regions, copy_context):
    model = make_oscar(objective="next_token", label_smoothing=0.0, copy_context=copy_context)
    inputs = {**regions, "context_ids": CONTEXTS, "labels": LABELS}
    losses = F.cross_entropy(model(**inputs).logits[LABELS >= 0], LABELS[LABELS >= 0], reduction="none")
    torch.testing.assert_close(model.train()(**inputs).loss, losses.mean())
    torch.testing.assert_close(model(**inputs, drop_worst=0.2).loss, losses.sort().values[:8].mean())  # of 11


def test_the_pointer_gives_a_distribution_and_copies_only_from_its_own_context(regions):
    model = make_oscar(copy_context=True)
    model.pointer.writing.bias.data.fill_(-100)
    probabilities = model(**regions, context_ids=CONTEXTS, labels=LABELS).logits.exp()
    torch.testing.assert_close(probabilities.sum(-1), torch.ones(3, 5))
    possible = [row.gt(1e-12).any(0).nonzero().flatten().tolist() for row in probabilities]
    assert possible == [[SEP, 7, 8, 9], [SEP], [SEP, 5, 11]]


def test_attention_over_the_source_and_the_text_is_one_softmax(regions):
    model = make_oscar(objective="next_token")
    output = model(**regions, context_ids=CONTEXTS, labels=LABELS, output_attentions=True)
    source, text = output.cross_attentions[-1], output.decoder_attentions[-1]
    torch.testing.assert_close(source.sum(-1) + text.sum(-1), torch.ones(3, 4, 5))
    assert source[1, :, :, 1:5].max() == 0
    assert text.triu(1).max() == 0


def test_no_context_is_a_lone_separator_and_too_much_is_refused(regions):
    model = make_oscar(max_position_embeddings=16)
    alone = model(**regions, context_ids=torch.full((3, 1), SEP), labels=LABELS).loss
    assert model(**regions, labels=LABELS).loss == alone
    with pytest.raises(ValueError, match="only 6 tokens"):
        model(**regions, context_ids=torch.full((3, 7), 5), labels=LABELS)
