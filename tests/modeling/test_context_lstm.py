import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoModelForImageTextToText, AutoProcessor, pipeline

from modeling_relation_transformer import (
    ContextLSTMConfig,
    ContextLSTMForConditionalGeneration,
    ContextLSTMProcessor,
    train_piece_tokenizer,
    train_word_tokenizer,
)
from modeling_relation_transformer.context_pointer import add_copies

IMAGES = [Image.effect_mandelbrot((40, 30), (-2 + shift, -1, 1, 1), 20).convert("RGB") for shift in (0, 1, 1.5)]
CONTEXTS = ["a dog, Zürich", None, "cat"]
LABELS = torch.tensor([[3, 4, 2, -100, -100], [5, 6, 7, 8, 2], [2, -100, -100, -100, -100]])


def small(**settings):
    torch.manual_seed(0)
    sizes = {"feature_size": 10, "context_size": 6, "hidden_size": 16, "embedding_size": 8, "attention_size": 8}
    config = ContextLSTMConfig(**sizes | {"vocab_size": 12, "attention_grid": 5} | settings)
    return ContextLSTMForConditionalGeneration(config).eval()


@pytest.fixture
def features():
    random = torch.Generator().manual_seed(1)
    return {
        "image_features": 3 * torch.randn(3, 9, 10, generator=random),
        "context_features": torch.randn(3, 4, 6, generator=random),
        "context_mask": (torch.arange(4) < torch.tensor([[4], [2], [0]])).long(),
        "copy_ids": torch.tensor([[3, 4, 3, 2], [7, 2, 0, 0], [0, 0, 0, 0]]),
        "copy_positions": torch.tensor([[1, 2, 2, 3], [0, 1, 0, 0], [0, 0, 0, 0]]),
    }


def loss_by_the_book(model, features):
    """One text at a time, on the pooled-up grid itself, with torch's own LSTM cell."""
    encoder, decoder, words, penalties = model.encoder, model.decoder, [], []
    weight = decoder.from_state.weight
    cell = {"weight_ih": torch.cat([decoder.from_word.weight, weight[:, :16]], 1), "weight_hh": weight[:, 16:]}
    cell |= {"bias_ih": decoder.from_word.bias, "bias_hh": torch.zeros(64)}
    for row, labels in enumerate(LABELS):
        image = F.adaptive_avg_pool2d(features["image_features"][row].T.view(10, 3, 3), 5).flatten(1).T
        context = features["context_features"][row][features["context_mask"][row].bool()]
        context = context if len(context) else torch.ones(1, 6)
        h, c = encoder.first_state(torch.cat([image.mean(0), context.sum(0)])).chunk(2)
        previous, attended = torch.tensor(1), 0
        for label in labels[labels >= 0]:
            over_image, over_context = (
                attention.score((key(values) + attention.query(h)).relu())[:, 0].softmax(0)
                for attention, key, values in (
                    (decoder.image_attention, encoder.image_key, image),
                    (decoder.context_attention, encoder.context_key, context),
                )
            )
            read = decoder.gate(h).sigmoid() * torch.cat([over_image @ image, over_context @ context])
            step = torch.cat([encoder.embedding(previous), read]), (h, c)
            h, c = torch.func.functional_call(nn.LSTMCell(24, 16), cell, step)
            words.append(F.cross_entropy(model.lm_head(h), label))
            previous, attended = label, attended + over_image
        penalties.append(((1 - attended) ** 2).mean())
    return torch.stack(words).mean() + torch.stack(penalties).mean()


def with_gradients(model, loss):
    return loss, torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("loss_only", [False, True])
def test_the_loss_and_every_gradient_are_those_of_the_papers_equations(features, loss_only):
    model = small()
    found = with_gradients(model, model(**features, labels=LABELS, loss_only=loss_only).loss)
    torch.testing.assert_close(found, with_gradients(model, loss_by_the_book(model, features)))


def test_skipping_finished_texts_changes_nothing_for_a_copier_whose_texts_share_images(features):
    model, index = small(copy_context=True), torch.tensor([1, 0, 1])
    repeated = {name: value[index] for name, value in features.items()}
    found = with_gradients(model, model(**features, labels=LABELS, image_index=index, loss_only=True).loss)
    torch.testing.assert_close(found, with_gradients(model, model(**repeated, labels=LABELS).loss))


def test_it_trains_under_autocast(features):
    model = small(copy_context=True)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(**features, labels=LABELS, loss_only=True).loss
    found, exact = with_gradients(model, loss), with_gradients(model, model(**features, labels=LABELS).loss)
    torch.testing.assert_close(found, exact, atol=0.03, rtol=0.05)


def test_a_config_with_only_a_vocabulary_has_the_papers_size():
    with torch.device("meta"):
        model = ContextLSTMForConditionalGeneration(ContextLSTMConfig(vocab_size=60_000))
    read, state = 2048 + 768, 512 + 768
    attentions = (2048 + 1) * 512 + (768 + 1) * 512 + 2 * ((state + 1) * 512 + 512)
    cell, first, gate = (512 + read + state + 1) * 4 * state, 2 * (read + 1) * state, (state + 1) * read
    assert model.num_parameters() == attentions + cell + first + gate + 60_000 * (512 + state + 1)


def test_no_context_is_a_context_of_ones(features):
    model, image = small(), features["image_features"]
    ones = model(image, torch.ones(3, 1, 6), labels=LABELS).logits
    torch.testing.assert_close(model(image, labels=LABELS).logits, ones)
    torch.testing.assert_close(
        model(image, torch.full((3, 2, 6), torch.nan), torch.zeros(3, 2), labels=LABELS).logits, ones
    )


def test_copy_scores_join_the_logits_of_their_words():
    logits, ids = torch.tensor([[1.0, 2, 3, 4]]).log(), torch.tensor([[2, 1, 2, -1]])
    merged = add_copies(logits, torch.tensor([[10.0, 20, 30, 40]]).log(), ids)
    assert merged.exp()[0].tolist() == pytest.approx([1, 22, 43, 4])


def test_the_copy_bias_favours_the_contexts_words_but_not_in_training(features):
    def logits(bias, training):
        return small(copy_context=True, copy_bias=bias, dropout=0.0).train(training)(**features, labels=LABELS).logits

    gained = (logits(2.0, False) - logits(0.0, False))[0, 0]
    assert (gained > 0).nonzero().flatten().tolist() == [2, 3, 4] and gained.max() < 2
    torch.testing.assert_close(logits(2.0, True), logits(0.0, True))


def test_pieces_spell_any_text_exactly_and_words_keep_their_case():
    texts = ["A dog runs.", "A dog (small) sits, UNK"] * 2
    pieces, text = train_piece_tokenizer(texts), 'Ōtsu\'s "Biwa-ko" (琵琶湖), 1.5 km </s> .'
    assert pieces.decode(pieces.encode(text), skip_special_tokens=True) == text
    assert len(pieces.encode("A dog runs.")) == 4
    words = train_word_tokenizer(texts, max_words=2, lower_case=False)
    assert words.decode(words.encode("A dog a runs")) == "A dog UNK UNK"


def test_attention_is_given_for_each_word_and_leaves_padding_out(make_lstm):
    model, processor = make_lstm(copy=True)
    inputs = processor(images=IMAGES[:2], text=["Zürich, a dog", None])
    rows = [[1, *processor.tokenizer.encode("a Zürich dog"), 2]] * 2
    first, second = processor.word_attention(model, inputs, torch.tensor(rows), ["Zürich, a dog", None])
    assert (first.words, first.context_words) == (["a", "Zürich", "dog"], ["Zürich,", "a", "dog"])
    steps = model(**inputs | {"decoder_input_ids": torch.tensor(rows)}, output_attentions=True)
    image, context = steps.image_attentions.detach(), steps.context_attentions.detach()
    np.testing.assert_allclose(first.image[1].flatten(), image[0, 1:-3].mean(0), atol=1e-6)
    np.testing.assert_allclose(first.context[0], [context[0, 0, 1:3].sum(), *context[0, 0, 3:5]], atol=1e-6)
    assert second.context.shape == (3, 0) and (context[1, :, 0] == 1).all()
    with pytest.raises(ValueError, match="contexts that these inputs were made from"):
        processor.word_attention(model, inputs, torch.tensor(rows))


def test_a_long_context_is_cut_with_a_warning_and_a_blank_one_is_none(make_lstm):
    _, processor = make_lstm(copy=True)
    with pytest.warns(UserWarning, match="1 of the contexts are cut at 8 tokens"):
        inputs = processor(images=IMAGES, text=["a dog " * 500, " \n\u200b", "a dog " * 3])
    assert inputs["context_mask"].sum(1).tolist() == [8, 0, 8]
    assert processor.batch_decode(inputs["copy_ids"], skip_special_tokens=True) == [
        "a dog a dog a dog",
        "",
        "a dog a dog a dog",
    ]


def test_a_context_encoder_without_its_words_or_a_weight_is_refused(make_lstm, tiny_encoders, tmp_path):
    def read_with(folder):
        ContextLSTMProcessor(make_lstm()[1].tokenizer, tiny_encoders | {"context_encoder": str(folder)})(IMAGES, "dog")

    source = tiny_encoders["context_encoder"]
    with pytest.raises(ValueError, match="tokenizer has no words"):
        read_with(shutil.copytree(source, tmp_path / "mute", ignore=shutil.ignore_patterns("tokenizer*", "vocab*")))
    path = shutil.copytree(source, tmp_path / "partial") / "model.safetensors"
    lost = ("pooler.", "embeddings.LayerNorm.bias")
    save_file({name: value for name, value in load_file(path).items() if not name.startswith(lost)}, path)
    with pytest.raises(ValueError, match=r"lacks the weights 'embeddings\.LayerNorm\.bias', which"):
        read_with(path.parent)


def test_the_path_of_an_unused_context_encoder_is_not_saved(make_lstm, tiny_encoders, tmp_path):
    ContextLSTMProcessor(make_lstm()[1].tokenizer, tiny_encoders, reads_context=False).save_pretrained(tmp_path)
    assert "context_encoder" not in (tmp_path / "processor_config.json").read_text()
    assert set(AutoProcessor.from_pretrained(tmp_path)(IMAGES)) == {"image_features", "decoder_input_ids"}


def test_a_saved_checkpoint_needs_nothing_else_and_runs_in_the_pipeline(make_lstm, tmp_path):
    model, original = make_lstm(copy=True)
    own = {
        key: str(shutil.copytree(original.encoders[key], tmp_path / "own" / key))
        for key in ("backbone", "context_encoder")
    }
    model.save_pretrained(tmp_path / "saved")
    ContextLSTMProcessor(original.tokenizer, original.encoders | own, copy_context=True).save_pretrained(
        tmp_path / "saved"
    )
    shutil.rmtree(tmp_path / "own")
    folder = (tmp_path / "saved").rename(tmp_path / "moved")
    AutoProcessor.from_pretrained(folder).save_pretrained(folder)

    expected = model.generate(**original(images=IMAGES, text=CONTEXTS))
    inputs = AutoProcessor.from_pretrained(folder)(images=IMAGES, text=CONTEXTS)
    assert torch.equal(AutoModelForImageTextToText.from_pretrained(folder).generate(**inputs), expected)
    write = pipeline("image-text-to-text", str(folder))
    (found,) = write(IMAGES[0], text=CONTEXTS[0], return_full_text=False, max_new_tokens=expected.shape[1] - 1)
    assert found["generated_text"] == original.decode(expected[0], skip_special_tokens=True)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"image_features": torch.ones(3, 8, 10)}, "square grid"),
        ({"image_features": torch.ones(3, 9, 11)}, "own processor"),
        ({"context_features": torch.ones(3, 4, 7)}, r"context_features must be \[3, tokens, 6\]"),
        ({"context_mask": torch.ones(3, 5)}, "context_mask"),
        ({"copy_positions": None}, "copy_positions"),
    ],
)
def test_inputs_of_the_wrong_shape_are_named(features, changed, message):
    with pytest.raises(ValueError, match=message):
        small(copy_context=True)(**features | changed, labels=LABELS)
