import base64
import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, AutoProcessor, AutoTokenizer, BertConfig, BertForPreTraining

from tellmore import InputError
from tellmore.corpus import describe
from tellmore.decoding import PAPER_DECODERS, generate_texts, load_model, plan_runs
from tellmore.features import require_inputs
from tellmore.features.tags import object_tags
from tellmore.records import Data, read_examples
from tellmore.training import convert, train
from tellmore.training.families.pretrained_bert import WORDS, spelled_vocabulary
from tellmore.training.objectives import CrossEntropy

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "dog", "cat", "##s", "runs", "sleeps", "."]


@pytest.fixture
def quick(tiny_encoders):
    regions = [f"regions.backbone={tiny_encoders['backbone']}", "regions.backbone_size=64"]
    return [f"model.bert={tiny_encoders['context_encoder']}", "model.layers=1", "epochs=1", *regions]


@pytest.fixture
def published(tmp_path):
    """A folder as OSCAR's authors save one, with random weights."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 24}
    bert = BertForPreTraining(BertConfig(vocab_size=len(VOCABULARY), initializer_range=0.3, **sizes)).eval()
    regions = {"bert.img_embedding.weight": torch.randn(16, 8 + 6), "bert.img_embedding.bias": torch.randn(16)}
    folder = tmp_path / "published"
    bert.config.save_pretrained(folder)
    torch.save(bert.state_dict() | regions, folder / "pytorch_model.bin")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n")
    return folder


@pytest.fixture
def vinvl(tmp_path, jsonl):
    """Eight images as VinVL's features.tsv, with their labels in predictions.tsv beside it."""
    random, features, labels = np.random.default_rng(0), [], []
    for image in range(8):
        values = np.hstack([random.random((2, 8)), [[0, 0, 1, 1, 1, 1], [0, 0, 0.5, 0.5, 0.5, 0.5]]]).astype("<f4")
        features.append(f"{image}\t" + json.dumps({"num_boxes": 2, "features": base64.b64encode(values).decode()}))
        found = [{"class": name, "conf": 0.5 + 0.4 * place, "rect": [0, 0, 5, 5]} for place, name in enumerate("ab")]
        labels.append(f"{image}\t" + json.dumps({"objects": found, "image_w": 10, "image_h": 10}))
    (tmp_path / "features.tsv").write_text("\n".join(features))
    (tmp_path / "predictions.tsv").write_text("\n".join(labels))
    splits = ["train"] * 6 + ["validation"] * 2
    rows = [{"id": at, "split": one, "context": "cats", "references": ["a dog runs."]} for at, one in enumerate(splits)]
    return Data(jsonl(rows), regions=[tmp_path / "features.tsv"])


def test_a_spelled_vocabulary_writes_back_what_it_reads(tiny_encoders):
    bert = AutoTokenizer.from_pretrained(tiny_encoders["context_encoder"])
    vocabulary = spelled_vocabulary(bert, ["Dog, dog (Zürich)"] * 2 + ["DOG"], min_count=2)
    tokenizer = vocabulary.tokenizer
    for text in ("Dog, dog (Zürich)", "O'Neil's U.S.-made 3,5% DOG , Łódź [SEP]"):
        assert tokenizer.decode(tokenizer.encode(text, split_special_tokens=True), skip_special_tokens=True) == text
    assert tokenizer.tokenize("Dog, DOG") == ["Dog", "##,", "D", "##O", "##G"]
    table = torch.randn(len(bert), 8)
    embedded = dict(
        zip(tokenizer.convert_ids_to_tokens(range(len(tokenizer))), vocabulary.embeddings(table), strict=True)
    )
    assert torch.equal(embedded["dog"], table[bert.convert_tokens_to_ids("dog")])
    torch.testing.assert_close(embedded["Dog"] - embedded["dog"], embedded["Q"] - embedded["q"])
    assert not torch.equal(embedded["Dog"], embedded["dog"])


def test_it_learns_to_copy_names_that_it_has_never_seen_under_every_decoder(quick, rooms, jsonl, tmp_path):
    random, image = np.random.default_rng(0), str(read_examples(rooms)[0].image)
    names = ["".join(random.choice(list("abcdefghijklmnop"), 4, replace=False)).capitalize() for _ in range(160)]
    rows = [
        {"id": at, "image": image, "context": name, "references": [name], "split": "train" if at > 3 else "validation"}
        for at, name in enumerate(names)
    ]
    overrides = [*quick, "epochs=2", "learning_rate=0.05", "warmup_steps=1"]
    model = load_model(train("oscar-tiny", jsonl(rows), tmp_path / "run", overrides=overrides).checkpoint)
    unseen = [{**rows[0], "id": name, "context": name, "objects": []} for name in ("Quartz", "Wyx")]
    pictures = require_inputs(read_examples(jsonl(unseen, "unseen.jsonl")))[0]
    runs = plan_runs([*PAPER_DECODERS, "tb", "gr"], [0])
    texts = generate_texts(model, pictures, runs, tmp_path / "work", objects=[(), ()])
    assert [row.text.string for row in texts] == ["Quartz", "Wyx"] * len(runs)
    (described,) = describe([image], model=tmp_path / "run", context="Zwy").images
    assert described.candidates[0].text == "Zwy"


def test_a_run_does_not_go_on_with_other_tags(quick, vinvl, tmp_path):
    def fit():
        return train("oscar-tiny", vinvl, tmp_path / "run", overrides=quick)

    assert fit().history == fit().history
    labels = tmp_path / "predictions.tsv"
    labels.write_text(labels.read_text().replace('"class": "a"', '"class": "c"'))
    with pytest.raises(InputError, match="trained on other data"):
        fit()


def test_a_context_may_be_missing_or_too_long(quick, vinvl, tmp_path):
    run = train("oscar", vinvl, tmp_path / "run", overrides=[*quick, "mixed_precision=bf16", "model.copy_context=true"])
    processor = AutoProcessor.from_pretrained(run.checkpoint)
    regions = {"region_features": np.zeros((4, 1, 8)), "boxes": [[[0, 0, 1, 1]]] * 4}
    with pytest.warns(UserWarning, match="1 of 4 contexts are cut at 52 tokens"):
        inputs = processor(**regions, text=["", None, "dog " * 900, "[SEP]"], tags=[["dog"], [], ["a"], []])
    assert inputs["context_mask"].sum(1).tolist() == [2, 1, 54, 6]
    assert (inputs["context_ids"] == processor.tokenizer.sep_token_id).sum(1).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("objective", ["masked", "next_token"])
def test_a_part_of_a_batch_weighs_as_many_tokens_as_the_model_predicts(quick, few, tmp_path, monkeypatch, objective):
    counts, sums = [], CrossEntropy.sums

    def counted(own, forward, images, step):
        counts.append((len(forward(**own.batches.arguments(images, step)).logits), own.count(step)))
        return sums(own, forward, images, step)

    monkeypatch.setattr(CrossEntropy, "sums", counted)
    train("oscar-tiny", few, tmp_path, overrides=[*quick, f"model.objective={objective}"], device="cpu")
    assert len(counts) == 2
    assert all(predicted == weight for predicted, weight in counts)


def test_tags_come_from_the_labels_beside_vinvls_features_best_first(vinvl):
    assert object_tags(require_inputs(read_examples(vinvl))[0], None) == [["b", "a"]] * 8


def test_a_published_checkpoint_converts_and_trains_on_with_frozen_words(cli, published, vinvl, tmp_path):
    done = cli("convert", published, "--out", tmp_path / "ours")
    assert (done.returncode, "warning" in done.stderr) == (0, False)
    theirs, converted = torch.load(published / "pytorch_model.bin"), load_file(tmp_path / "ours" / "model.safetensors")
    assert all(torch.equal(value, theirs[name]) for name, value in converted.items())
    model = load_model(tmp_path / "ours", max_new_tokens=3)
    assert (model.writer.model.config.num_attention_heads, model.writer.extractor) == (4, "VinVL")
    assert model.writer.tokenizer.tokenize("Dogs") == ["dog", "##s"]

    run = train("oscar", vinvl, tmp_path / "run", overrides=[f"model.bert={tmp_path / 'ours'}", "epochs=1"])
    trained = load_file(run.checkpoint / "model.safetensors")
    assert torch.equal(trained[WORDS], theirs[WORDS])
    assert 0 < (trained["bert.img_embedding.weight"] - theirs["bert.img_embedding.weight"]).abs().max() < 1e-3


def test_the_first_releases_head_and_a_region_norm_are_read(published, tmp_path):
    weights = torch.load(published / "pytorch_model.bin")
    old = {
        name.removeprefix("cls.predictions."): value.clone() for name, value in weights.items() if "bias" not in name
    }
    old |= {name.removeprefix("cls.predictions."): value for name, value in weights.items() if "bert." in name}
    old |= {f"transform.{name}.bias": torch.zeros(16) for name in ("dense", "LayerNorm")}
    old |= {"decoder.weight": torch.randn(12, 16), "bert.LayerNorm.weight": torch.rand(16)}
    save_file(old | {"bert.LayerNorm.bias": torch.rand(16)}, published / "old.safetensors")
    model = AutoModelForImageTextToText.from_pretrained(convert(published / "old.safetensors", tmp_path / "ours"))
    assert torch.equal(model.cls["predictions"].decoder.weight, old["decoder.weight"])
    assert torch.equal(model.bert.LayerNorm.weight, old["bert.LayerNorm.weight"])


@pytest.mark.parametrize(
    ("dropped", "cause"),
    [("bert.img_embedding.weight", "plain BERT"), ("bert.encoder.layer.1.output.dense.bias", "lacks 'bert.encoder")],
)
def test_weights_that_are_no_whole_oscar_are_refused(published, tmp_path, dropped, cause):
    path = published / "pytorch_model.bin"
    torch.save({name: value for name, value in torch.load(path).items() if name != dropped}, path)
    with pytest.raises(InputError, match=cause):
        convert(path, tmp_path / "ours")
    assert not (tmp_path / "ours").exists()


def test_a_vocabulary_of_another_size_and_a_bert_with_too_few_layers_are_refused(published, quick, vinvl, tmp_path):
    (published / "vocab.txt").write_text("[PAD]\n[UNK]\n")
    with pytest.raises(InputError, match="2 lines, but the weights are for 12"):
        convert(published, tmp_path / "ours")
    with pytest.raises(InputError, match="has only 1"):
        train("oscar", vinvl, tmp_path / "run", overrides=[*quick, "model.layers=2"])
