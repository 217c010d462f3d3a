import json
import math

import pytest
import torch
from transformers import AutoModelForImageTextToText

from modeling_relation_transformer import RelationTransformerConfig, RelationTransformerForConditionalGeneration
from modeling_relation_transformer.group_search import CACHE
from modeling_relation_transformer.modeling_relation_transformer import dropout, relative_geometry

TEXT = torch.tensor([[1, 4, 5, 6], [1, 7, 8, 9], [1, 3, 3, 10]])


def logits(model, regions, text=TEXT, **more):
    return model(**regions, decoder_input_ids=text, **more).logits


def test_a_config_with_only_a_vocabulary_has_the_papers_size():
    with torch.device("meta"):
        model = RelationTransformerForConditionalGeneration(RelationTransformerConfig(vocab_size=1000))
    attention, feed_forward, norm = 4 * (512 * 512 + 512), 2 * 512 * 2048 + 2048 + 512, 2 * 512
    encoder = 2048 * 512 + 512 + 6 * (attention + 8 * 65 + feed_forward + 2 * norm) + norm
    decoder = 1000 * 512 + 6 * (2 * attention + feed_forward + 3 * norm) + norm
    assert model.num_parameters() == encoder + decoder + 1000 * 513


def test_geometry_is_that_of_the_paper():
    # Centres (0.1, 0.2) and (0.7, 0.2); sizes 0.2 x 0.4 and 0.4 x 0.2.
    boxes = torch.tensor([[[0.0, 0.0, 0.2, 0.4], [0.5, 0.1, 0.9, 0.3]]])
    relations = [math.log(value) for value in (0.6 / 0.2, 1e-3, 0.2 / 0.4, 0.4 / 0.2)]
    angles = [100 * relation * 1000 ** (-k / 8) for relation in relations for k in range(8)]
    expected = [*map(math.sin, angles), *map(math.cos, angles)]
    assert relative_geometry(boxes)[0, 0, 1].tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("use_geometry", [True, False])
def test_boxes_matter_only_with_geometry(make_model, regions, use_geometry):
    model, moved = make_model(use_geometry=use_geometry), regions | {"boxes": regions["boxes"].flip(1)}
    assert torch.allclose(logits(model, regions), logits(model, moved)) is not use_geometry


def test_padding_changes_nothing_even_if_it_is_nan(make_model, regions):
    model, padding = make_model(), (regions["region_mask"] == 0)[..., None]
    spoiled = regions | {name: regions[name].masked_fill(padding, torch.nan) for name in ("region_features", "boxes")}
    alone = {name: regions[name][1:2, :2] for name in ("region_features", "boxes")}
    torch.testing.assert_close(logits(model, spoiled)[1:2], logits(model, alone, TEXT[1:2]))


def test_empty_boxes_give_a_finite_loss_and_gradients(make_model, regions):
    model = make_model()
    loss = model(**regions | {"boxes": torch.full((3, 5, 4), 0.5)}, labels=TEXT).loss
    loss.backward()
    assert loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def test_a_token_sees_no_later_token(make_model, regions):
    model = make_model()
    torch.testing.assert_close(logits(model, regions)[:, :2], logits(model, regions, TEXT[:, :2]))


def test_the_cache_gives_the_logits_of_the_whole_text(make_model, regions):
    model = make_model()
    first = model(**regions, decoder_input_ids=TEXT[:, :1], use_cache=True)
    middle = logits(model, regions, TEXT[:, 1:3], cache=first[CACHE])
    last = logits(model, regions, TEXT[:, 3:], cache=first[CACHE])
    torch.testing.assert_close(torch.cat([first.logits, middle, last], 1), logits(model, regions, use_cache=False))


def test_padding_on_the_left_changes_nothing(make_model, regions):
    model, padded = make_model(), torch.nn.functional.pad(TEXT, (2, 0))
    found = logits(model, regions, padded, decoder_attention_mask=(padded != 0).long())
    torch.testing.assert_close(found[:, 2:], logits(model, regions))


def test_the_loss_is_the_mean_over_labelled_tokens(make_model, regions):
    model, labels = make_model(), torch.tensor([[4, 5, 6, 2], [7, 2, -100, -100], [3, 3, 2, -100]])
    log_probs = logits(model, regions, torch.tensor([[1, 4, 5, 6], [1, 7, 2, 0], [1, 3, 3, 2]])).log_softmax(-1)
    picked = [log_probs[row, step, labels[row, step]] for row, step in (labels != -100).nonzero()]
    torch.testing.assert_close(model(**regions, labels=labels).loss, -sum(picked) / 9)


@pytest.mark.parametrize("index", [None, torch.tensor([2, 0, 2])])
def test_skipping_the_padding_gives_the_same_loss_and_gradients(make_model, regions, index):
    model = make_model(dropout=0, feature_dropout=0).train()
    labels = torch.tensor([[4, -100, 6, 2], [7, 2, -100, -100], [3, 3, 2, -100]])
    losses = [model(**regions, labels=labels, image_index=index, loss_only=only).loss for only in (False, True)]
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, model.parameters()) for loss in losses), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("rate", [0.0, 0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    values = torch.ones(401, 499, requires_grad=True)
    kept = dropout(values, rate)
    gone = (kept == 0).flatten().float()
    assert (gone.mean(), (gone[1:] * gone[:-1]).mean()) == pytest.approx((rate, rate**2), abs=0.004)
    assert kept.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    assert torch.equal(torch.autograd.grad(kept.sum(), values)[0], kept)


def test_attention_has_a_dropout_of_its_own(make_model, regions):
    model = make_model(dropout=0, feature_dropout=0, attention_dropout=0.5)
    assert not torch.allclose(logits(model, regions), logits(model.train(), regions))


def test_normalised_regions_have_no_scale(make_model, regions):
    model, larger = make_model(normalise_regions=True), regions | {"region_features": 7 * regions["region_features"]}
    torch.testing.assert_close(logits(model, larger), logits(model, regions))


def test_a_single_region_gives_the_queries_no_gradient_at_all(make_model, regions):
    model = make_model()
    model(**{name: values[:, :1] for name, values in regions.items()}, labels=TEXT).loss.backward()
    assert not model.decoder.layers[0].cross_attention.query.weight.grad.any()


def test_texts_can_share_an_image(make_model, regions):
    model, index = make_model(), torch.tensor([2, 0, 2])
    repeated = {name: value[index] for name, value in regions.items()}
    torch.testing.assert_close(logits(model, regions, image_index=index), logits(model, repeated))


def test_attention_is_returned_for_every_layer_and_gives_padding_nothing(make_model, regions):
    model = make_model()
    output = model(**regions, decoder_input_ids=TEXT, output_attentions=True, output_hidden_states=True)
    torch.testing.assert_close(output.logits, logits(model, regions))
    assert [weights.shape for weights in output.encoder_attentions] == [(3, 4, 5, 5)] * 2
    assert [weights.shape for weights in output.cross_attentions] == [(3, 4, 4, 5)] * 2
    assert len(output.decoder_hidden_states) == len(output.encoder_hidden_states) == 3
    for weights in output.encoder_attentions + output.cross_attentions:
        torch.testing.assert_close(weights[1, ..., :2].sum(-1), torch.ones(weights.shape[1:3]))
    assert not output.decoder_attentions[0].triu(1).any()


def test_save_then_load_through_the_auto_class_changes_nothing(make_model, regions, tmp_path):
    model = make_model(box_size_offset=1.0)
    model.save_pretrained(tmp_path)
    assert torch.equal(logits(AutoModelForImageTextToText.from_pretrained(tmp_path), regions), logits(model, regions))


def test_a_checkpoint_of_a_later_format_is_refused(make_model, tmp_path):
    make_model().save_pretrained(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"checkpoint_format": config["checkpoint_format"] + 1}))
    with pytest.raises(ValueError, match="newer tellmore"):
        AutoModelForImageTextToText.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"region_features": torch.zeros(3, 5, 11)}, r"must be \[images, regions, 10\]"),
        ({"boxes": None}, "boxes must be"),
        ({"boxes": torch.zeros(3, 4, 4)}, "one for each region"),
        ({"region_mask": torch.ones(3, 4)}, "region_mask must be"),
    ],
)
def test_misshapen_regions_are_named(make_model, regions, change, message):
    with pytest.raises(ValueError, match=message):
        logits(make_model(), regions | change)
