import json
import pathlib

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import (
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    BertConfig,
    BertForMaskedLM,
)

from tellmore import InputError
from tellmore.decoding import load_model
from tellmore.features import Picture
from tellmore.records import Example
from tellmore.training import convert

WORDS = ["a", "dog", "runs", "UNK"]


def published_layout(width=8, heads=2):
    """Random weights under the published names, with one layer in each stack."""
    linear = {"att_embed.0": (width, 6), "model.generator.proj": (len(WORDS) + 1, width)}
    norms = []
    for stack, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "src_attn"])):
        layer = f"model.{stack}.layers.0"
        linear |= {f"{layer}.{name}.linears.{index}": (width, width) for name in attentions for index in range(4)}
        linear |= {f"{layer}.feed_forward.w_1": (12, width), f"{layer}.feed_forward.w_2": (width, 12)}
        norms += [f"model.{stack}.norm", *(f"{layer}.sublayer.{index}.norm" for index in range(len(attentions) + 1))]
    linear |= {f"model.encoder.layers.0.self_attn.WGs.{head}": (1, 64) for head in range(heads)}
    shapes = {"model.tgt_embed.0.lut.weight": (len(WORDS) + 1, width), "model.tgt_embed.1.pe": (1, 50, width)}
    shapes |= {f"{name}.{part}": (width,) for name in norms for part in ("a_2", "b_2")}
    shapes |= {f"{name}.weight": shape for name, shape in linear.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in linear.items()}
    return {name: torch.randn(shape) for name, shape in shapes.items()}


@pytest.fixture
def weights(tmp_path):
    torch.save(published_layout(), tmp_path / "model.pth", _use_new_zipfile_serialization=False)
    return tmp_path / "model.pth"


def vocabulary(folder, words):
    (folder / "words.json").write_text(json.dumps({"ix_to_word": dict(enumerate(words, 1))}))
    return folder / "words.json"


def test_converted_weights_give_the_published_log_probabilities(real_data, tmp_path):
    folder = real_data("relation_transformer_parity")
    model = AutoModelForImageTextToText.from_pretrained(convert(folder / "state_dict.safetensors", tmp_path / "out"))
    case = load_file(folder / "case.safetensors")
    logits = model(case["features"], case["boxes"], case["region_mask"], decoder_input_ids=case["input_ids"]).logits
    torch.testing.assert_close(logits.log_softmax(-1), case["log_probs"], rtol=0, atol=1e-3)


def test_a_converted_checkpoint_has_its_words_and_refuses_other_features(cli, weights, tmp_path):
    assert (
        cli("convert", weights, "--out", tmp_path / "out", "--vocabulary", vocabulary(tmp_path, WORDS)).returncode == 0
    )
    processor, model = (kind.from_pretrained(tmp_path / "out") for kind in (AutoProcessor, AutoModelForImageTextToText))
    assert processor.decode([0, 1, 2, 4, 0, 0], skip_special_tokens=True) == "a dog UNK"
    inputs = processor(region_features=torch.rand(1, 1, 6), boxes=[[[0, 0, 1, 1]]], text="A dog")
    assert model.generate(**inputs, max_new_tokens=2)[0, :3].tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="another extractor"):
        processor(images=Image.new("RGB", (8, 8)))
    with pytest.raises(InputError, match="another extractor"):
        load_model(tmp_path / "out").writer.prepare([Picture(Example("1"), tmp_path / "a.jpg", "digest")])


def test_pickled_code_is_not_run(cli, tmp_path):
    class Touch:
        def __reduce__(self):
            return pathlib.Path.touch, (tmp_path / "touched",)

    torch.save({"weight": Touch()}, tmp_path / "model.pth")
    done = cli("convert", tmp_path / "model.pth", "--out", tmp_path / "out")
    assert done.returncode == 2
    assert "pickled code is never run" in done.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pth"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.decoder.norm.a_2": None}, r"lacks 'decoder\.norm\.weight'"),
        ({"extra.weight": torch.zeros(1)}, r"no place here: 'extra\.weight'"),
        ({"model.generator.proj.bias": torch.zeros(3)}, r"wrong shape for 'lm_head\.bias'"),
        ({"att_embed.0.weight": None}, "not the published relation transformer's layout"),
    ],
)
def test_weights_that_do_not_fit_are_named(tmp_path, change, message):
    torch.save(
        {name: value for name, value in (published_layout() | change).items() if value is not None}, tmp_path / "w.pth"
    )
    with pytest.raises(InputError, match=message):
        convert(tmp_path / "w.pth", tmp_path / "out")


@pytest.mark.parametrize(
    ("words", "message"), [(WORDS[:3], "has 3 words, but the weights are for 4"), (["a"] * 4, "word 2")]
)
def test_a_vocabulary_that_does_not_fit_is_an_error(weights, tmp_path, words, message):
    with pytest.raises(InputError, match=message):
        convert(weights, tmp_path / "out", vocabulary(tmp_path, words))


def test_a_folder_with_files_is_not_replaced(weights):
    with pytest.raises(InputError, match="not an empty folder"):
        convert(weights, weights.parent)


@pytest.fixture
def oscar(tmp_path):
    """A folder in the layout of the published OSCAR, with random weights."""
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    regions = {"bert.img_embedding.weight": torch.rand(8, 10), "bert.img_embedding.bias": torch.rand(8)}
    torch.save(
        BertForMaskedLM(BertConfig(vocab_size=7, **sizes)).state_dict() | regions, tmp_path / "pytorch_model.bin"
    )
    return tmp_path


def test_oscars_files_are_read_as_an_editor_leaves_them(oscar):
    (oscar / "config.json").write_text('{"num_attention_heads": 2.0, "layer_norm_eps": "1e-5"}')
    (oscar / "vocab.txt").write_bytes("[PAD] \r\n[UNK]\t\n[CLS]\n[SEP]\n  \n[MASK]\n\u2028\ndog \n\n".encode())
    ours = convert(oscar, oscar / "ours")
    config = AutoConfig.from_pretrained(ours)
    assert (config.num_attention_heads, config.layer_norm_eps, config.mask_token_id) == (2, 1e-5, 4)
    assert AutoTokenizer.from_pretrained(ours).encode("dog", add_special_tokens=False) == [6]


@pytest.mark.parametrize(("key", "value"), [("hidden_act", "x"), ("num_attention_heads", -2), ("layer_norm_eps", None)])
def test_a_wrong_value_in_oscars_config_is_named(oscar, key, value):
    (oscar / "config.json").write_text(json.dumps({key: value}))
    with pytest.raises(InputError, match=f"config.json: {key}"):
        convert(oscar, oscar / "ours")
