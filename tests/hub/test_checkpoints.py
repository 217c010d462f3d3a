import ast
import inspect
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from huggingface_hub.errors import HfHubHTTPError
from PIL import Image
from transformers import (
    AutoModelForImageTextToText,
    AutoProcessor,
    BertConfig,
    GenerationConfig,
    GenerationMixin,
    PreTrainedModel,
    ProcessorMixin,
    pipeline,
)
from transformers.dynamic_module_utils import get_class_from_dynamic_module

import modeling_relation_transformer as ours
from modeling_relation_transformer import kept_encoders
from modeling_relation_transformer.sharing import SharedModelMixin, SharedProcessorMixin
from tellmore import InputError
from tellmore.hub import publish
from tellmore.records import Example, seeded_splits
from tellmore.records.held_out import splits_as_trained, splits_record
from tellmore.runtime.pretrained import revision

IMAGE = Image.radial_gradient("L").convert("RGB")
DIVERSE = {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 5.0, "num_return_sequences": 2}


def load(name, **options):
    return tuple(kind.from_pretrained(name, **options) for kind in (AutoModelForImageTextToText, AutoProcessor))


def write(model, processor, **options):
    return processor.batch_decode(model.generate(**processor(images=[IMAGE]), **options), skip_special_tokens=True)


def card(hub, name="you/rooms"):
    return ModelCard(hub.files(name)["README.md"].decode())


def test_every_model_and_processor_can_be_pushed():
    for suffix, mixin in (("ForConditionalGeneration", SharedModelMixin), ("Processor", SharedProcessorMixin)):
        kinds = [getattr(ours, name) for name in ours.__all__ if name.endswith(suffix) and "Logits" not in name]
        assert {kind.push_to_hub for kind in kinds} == {mixin.push_to_hub}


def test_a_published_checkpoint_loads_with_the_auto_classes_and_the_pipeline(hub, run, cli):
    done = cli("publish", run, "you/rooms")
    assert (done.returncode, done.stdout) == (0, f"{hub.url}/you/rooms\n")
    (expected,) = write(*load(run / "best"))
    assert len(expected.split()) >= 3
    model, processor = load("you/rooms")
    assert type(model) is ours.RelationTransformerForConditionalGeneration
    assert write(model, processor) == [expected]
    assert (
        pipeline("image-text-to-text", "you/rooms")(IMAGE, text="", max_new_tokens=8)[0]["generated_text"] == expected
    )


def test_a_pushed_checkpoint_runs_where_tellmore_is_not_installed(hub, run, without_tellmore, tmp_path):
    model, processor = load(run / "best")
    model.push_to_hub("you/rooms")
    processor.push_to_hub("you/rooms")
    IMAGE.save(tmp_path / "photo.jpg", format="PNG")
    plain, piped = (block.partition("```")[0] for block in card(hub).text.split("```python\n")[1:])
    code = (
        f"{plain}\n{piped.replace('pipeline(', 'piped = pipeline(').replace('text=', 'max_new_tokens=8, text=')}\n"
        f"varied = processor.batch_decode(model.generate(**inputs, **{DIVERSE}), skip_special_tokens=True)\n"
        "import pytest\n"
        "with pytest.warns(UserWarning, match='needs tellmore'): assert model.for_inference() is model\n"
        "with pytest.raises(RuntimeError, match='needs tellmore'): processor.push_to_hub('you/copy')\n"
        "print(json.dumps([[piped[0]['generated_text']], varied]))"
    )
    assert without_tellmore(code) == [write(model, processor), write(model, processor, **DIVERSE)]
    for part in load("you/rooms"):
        part.push_to_hub("you/copy")
    assert hub.files("you/copy").keys() == hub.files("you/rooms").keys()
    assert card(hub, "you/copy").data.eval_results[0].metric_value == 0.73


def private_names(code):
    """The names with one leading underscore that this code defines as a function, imports or reads as an attribute."""
    fields = {ast.FunctionDef: "name", ast.Attribute: "attr", ast.alias: "name"}
    names = {getattr(node, fields[type(node)]) for node in ast.walk(ast.parse(code)) if type(node) in fields}
    return {name for name in names if re.match("_[^_]", name)}


@pytest.mark.parametrize("name", ["relation_transformer", "context_lstm", "oscar"])
def test_a_checkpoint_carries_little_code_with_no_uploader_and_nothing_private(
    name, run, make_lstm, make_oscar, tmp_path
):
    makers = {"relation_transformer": lambda: load(run / "best"), "context_lstm": make_lstm, "oscar": make_oscar}
    for part in makers[name]():
        part.save_pretrained(tmp_path / "saved")
    publish(tmp_path / "saved", "you/model", dry_run=tmp_path / "dry")
    files = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "dry").rglob("*.py")}
    assert {f"modeling_{name}.py", f"processing_{name}.py"} <= files.keys()
    code = "".join(files.values())
    assert len(code.splitlines()) <= 1600
    assert not re.search(r"huggingface_hub|HfApi|torch\.ops|import tellmore|from tellmore", code)
    assert not files.keys() & {"sharing.py", "uploading.py", "fast_path.py", "search.py", "kernels.py", "steps.py"}
    of_the_library = {*dir(GenerationMixin), *dir(PreTrainedModel), *dir(ProcessorMixin), *vars(GenerationConfig())}
    used = private_names(code) | private_names(inspect.getsource(ours.diverse_beam))
    assert used & of_the_library == {"_init_weights"}  # which the library documents, and every model must have


def test_pushing_in_either_order_and_a_dry_run_give_the_files_of_the_command(hub, run, tmp_path):
    publish(run, "you/rooms", dry_run=tmp_path / "dry")
    assert not hub.requests
    dry = {path.relative_to(tmp_path / "dry").as_posix(): path for path in (tmp_path / "dry").rglob("*.*")}
    publish(run, "you/rooms")
    assert hub.files("you/rooms") == {".gitattributes": b""} | {name: path.read_bytes() for name, path in dry.items()}
    assert {"model.safetensors", "tokenizer.json", "processor_config.json", "generation_config.json"} < dry.keys()
    assert "0123456789abcdef" in dry["splits.json"].read_text()
    assert write(*load(tmp_path / "dry")) == write(*load(run / "best"))
    for order in (1, -1):
        for part in load(run / "best")[::order]:
            part.push_to_hub(f"order{order}")
        assert hub.files(f"you/order{order}").keys() == hub.files("you/rooms").keys()
        lines = card(hub, f"you/order{order}").text.replace(f"you/order{order}", "you/rooms").splitlines()
        assert sorted(lines) == sorted(card(hub).text.splitlines())


def test_the_card_has_the_recipe_and_the_best_epochs_scores_and_no_file_has_a_local_path(hub, run, tiny_encoders):
    publish(run / "best", "you/rooms", license="mit")
    (score,) = card(hub).data.eval_results
    assert (score.metric_type, score.metric_value, score.dataset_split) == ("cider", 0.73, "validation")
    assert card(hub).data.license == "mit"
    for said in ("learning_rate: 0.002", "| 2 | 0.7300 |", "The data is synthetic", r"160 images of \<b\>rooms"):
        assert said in card(hub).text
    private = Path(tiny_encoders["backbone"]).parent
    for content in hub.files("you/rooms").values():
        assert str(private.parent).encode() not in content
        assert private.name.encode() not in content


def test_a_real_runs_record_reaches_the_card_but_not_that_of_its_last_checkpoint(trained, tmp_path):
    best = publish(trained.checkpoint, "you/rooms", dry_run=tmp_path / "best")
    last = publish(trained.checkpoint.with_name("last"), "you/rooms", dry_run=tmp_path / "last")
    scores = ModelCard.load(tmp_path / "best" / "README.md").data.eval_results
    assert {score.metric_type: score.metric_value for score in scores} == trained.best.scores
    assert ModelCard.load(tmp_path / "last" / "README.md").data.eval_results is None
    assert set(last.files) <= set(best.files)  # no optimizer, and no pickled random state


def test_changed_weights_lose_their_scores_and_leave_no_old_shard_but_the_users_text_stays(hub, run, tmp_path):
    results = {"settings": {"model": {"revision": revision(str(run / "best"))}, "data": "/home/user/rooms.jsonl"}}
    results |= {"images": {"studied": 24}, "systems": {"b2": {"scores": {"cider": 0.61}}}}
    (tmp_path / "results.json").write_text(json.dumps(results))
    publish(run, "you/rooms", results=tmp_path / "results.json")
    assert "24 images of rooms.jsonl" in card(hub).text
    assert "| b2 | 0.6100 |" in card(hub).text
    edited = card(hub)
    edited.data.license, edited.text = "cc-by-4.0", edited.text + "\nThanks to my cat.\n"
    hub.files("you/rooms")["README.md"] = edited.content.encode()

    model, _ = load(run / "best")
    model.lm_head.bias.data += 1
    model.push_to_hub("you/rooms", max_shard_size="10KB", tags="mine")
    after = card(hub)
    assert (after.data.license, after.data.eval_results, after.data.tags[-1]) == ("cc-by-4.0", None, "mine")
    assert [text in after.text for text in ("my cat", "## Use", "0.7300", "0.6100")] == [True, True, False, False]
    assert torch.equal(load("you/rooms")[0].lm_head.bias, model.lm_head.bias)

    model.save_pretrained(run / "best")
    with pytest.raises(InputError, match="not made with the checkpoint"):
        publish(run, "you/rooms", results=tmp_path / "results.json")


def study_of(run, split="test", **more):
    settings = {"model": {"revision": revision(str(run / "best"))}, "data": "/data/Mis artículos (2).csv"}
    systems = {"g": {"scores": {"cider": 0.41, "copied": 0.98, "wmd": None}}, "b2": {"scores": {"cider": 0.5}}}
    results = {"settings": settings | {"split": split}, "images": {"studied": 20}, "systems": systems} | more
    (run / "results.json").write_text(json.dumps(results))
    return run / "results.json"


def test_a_studys_scores_lead_the_card_and_are_its_metadata(run, tmp_path):
    tests = {name: {"difference": 0.1, "significant": name == "b2"} for name in ("g", "b2")}
    copying = {"copy_the_context": {"cider": 0.38, "copied": 1.0}, "copied_by_references": 0.25, "tests": tests}
    earlier = "".join(
        f"<!-- tellmore {name}: the next upload rewrites this -->\nOutdated\n<!-- end of {name} -->\n\nMy {name}.\n\n"
        for name in ("title", "processor", "model", "study")
    )
    (run / "best" / "README.md").write_text(earlier)
    publish(run, "you/rooms", results=study_of(run, copying=copying), dry_run=tmp_path / "dry")
    new = ModelCard.load(tmp_path / "dry" / "README.md")
    scores = [(one.metric_config, one.metric_type, one.metric_value) for one in new.data.eval_results]
    assert scores == [("g", "cider", 0.41), ("g", "copied", 0.98), ("b2", "cider", 0.5)]
    assert {(one.dataset_type, one.dataset_split) for one in new.data.eval_results} == {("Mis-articulos-2-csv", "test")}
    order = [
        "My title",
        "| g | 0.4100",
        "own CIDEr: b2.",
        "itself | 0.3800 | 1.0000",
        "references |  | 0.2500",
        "0.7300",
    ]
    order += ["3.11 or later", "```yaml", "their own licences", "`backbone/`", "My processor", "My model", "My study"]
    assert re.search(".*".join(map(re.escape, order)), new.text, re.DOTALL)
    assert "Outdated" not in new.text


def test_a_study_of_rows_that_training_saw_stays_out_of_the_metadata(run, tmp_path):
    record = run / "training.json"
    record.write_text(record.read_text().replace("<b>rooms", "Mis art\\u00edculos (2).csv"))
    publish(run, "you/rooms", results=study_of(run, "train", synthetic=True), dry_run=tmp_path / "dry")
    [score] = ModelCard.load(tmp_path / "dry" / "README.md").data.eval_results
    assert (score.metric_value, score.dataset_type) == (0.73, "Mis-articulos-2-csv")


def test_saving_with_push_to_hub_sends_the_same_files_and_saves_even_if_the_token_is_refused(hub, run, tmp_path):
    publish(run, "you/rooms")
    model, processor = load(run / "best")
    model.save_pretrained(tmp_path / "saved", push_to_hub=True, commit_message="Mine")
    processor.save_pretrained(tmp_path / "saved", push_to_hub=True, repo_id="you/saved")
    assert hub.files("you/saved").keys() == hub.files("you/rooms").keys()
    with pytest.raises(HfHubHTTPError):
        model.save_pretrained(tmp_path / "kept", push_to_hub=True, token="hf_wrong")
    assert all((tmp_path / name / "model.safetensors").is_file() for name in ("saved", "kept"))


def test_a_published_checkpoint_still_knows_the_images_that_it_held_out(hub, run, tmp_path):
    examples = [Example(f"private-{number}", tmp_path / f"{number}.jpg") for number in range(20)]
    for example in examples:
        example.image.write_text(example.id)
    drawn = seeded_splits(examples, 3)
    (run / "best" / "splits.json").write_text(json.dumps(splits_record(drawn, 3)))
    publish(run, "you/rooms")
    assert b"private" not in hub.files("you/rooms")["splits.json"]
    assert splits_as_trained("you/rooms", examples[5:]) == drawn[5:]
    assert splits_as_trained("you/absent", examples) is None


def test_a_branch_or_a_pull_request_leaves_main_alone(hub, run):
    model, _ = load(run / "best")
    model.push_to_hub("you/rooms", revision="trial")
    assert model.push_to_hub("you/rooms", create_pr=True).pr_revision == "refs/pr/1"
    present = ["config.json" in hub.files("you/rooms", revision=name) for name in ("main", "trial", "refs/pr/1")]
    assert present == [False, True, True]


def test_a_checkpoint_for_external_features_says_so(run, tmp_path):
    model, processor = load(run / "best")
    model.config.region_extractor = "VinVL"
    model.config.save_pretrained(run / "best")
    type(processor)(processor.tokenizer, "external").save_pretrained(run / "best")
    publish(run, "you/rooms", dry_run=tmp_path / "dry")
    text = (tmp_path / "dry" / "README.md").read_text()
    assert "region_features=" in text
    assert "precomputed VinVL features" in text
    assert "photo.jpg" not in text
    assert "backbone" not in text  # the recipe's own was never used


def _lose_the_backbone(folder):
    path = folder / "processor_config.json"
    path.write_text(path.read_text().replace('/backbone"', '/moved"'))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "processor_config.json").unlink(), "there is no processor"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot load this checkpoint"),
        (lambda folder: shutil.move(folder / "model.safetensors", folder / "pytorch_model.bin"), "safetensors"),
        (lambda folder: BertConfig().save_pretrained(folder), "not one of tellmore's"),
        (lambda folder: (folder / "README.md").write_text("---\n[\n---\n"), "not valid YAML"),
        (lambda folder: (folder.parent / "training.json").write_text("[]"), "not a training record"),
        (_lose_the_backbone, "backbone.*is not there"),
    ],
)
def test_a_checkpoint_that_nobody_could_load_is_refused_before_the_hub_is_asked(damage, message, hub, run):
    damage(run / "best")
    with pytest.raises(InputError, match=message):
        publish(run, "you/rooms")
    assert not hub.requests


def test_a_context_lstm_travels_with_its_code_and_its_encoders(hub, make_lstm, tmp_path):
    original = make_lstm(copy=True)
    original[1].origins = {"names": {"backbone": {"name": "timm/resnet18"}, "context_encoder": {"name": None}}}
    for part in original:
        part.save_pretrained(tmp_path / "lstm")
    publish(tmp_path / "lstm", "you/signs")
    assert "| `backbone/` | timm/resnet18 |\n| `context_encoder/` | A local folder" in card(hub, "you/signs").text
    files = hub.files("you/signs")
    assert {"backbone/model.safetensors", "context_encoder/tokenizer.json"} <= files.keys()
    assert not any(str(tmp_path.parent).encode() in content for content in files.values())
    names = (
        "modeling_context_lstm.ContextLSTMForConditionalGeneration",
        "processing_context_lstm.ContextLSTMProcessor",
    )
    loaded = [get_class_from_dynamic_module(name, "you/signs").from_pretrained("you/signs") for name in names]
    texts = [
        model.generate(**processor(images=[IMAGE], text=["a dog"]), **DIVERSE).tolist()
        for model, processor in (original, loaded)
    ]
    assert texts[0] == texts[1]


def test_oscar_travels_with_its_code(hub, make_oscar):
    original = make_oscar(copy_context=True)
    for part in original:
        part.push_to_hub("you/oscar")
    names = ("modeling_oscar.OscarForConditionalGeneration", "processing_oscar.OscarProcessor")
    loaded = [get_class_from_dynamic_module(name, "you/oscar").from_pretrained("you/oscar") for name in names]
    texts = [
        model.generate(**processor(images=[IMAGE], text=["a dog"]), **DIVERSE, max_new_tokens=5).tolist()
        for model, processor in (original, loaded)
    ]
    assert texts[0] == texts[1]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o027])
def test_every_file_of_a_checkpoint_follows_the_umask(umask, make_lstm, tiny_encoders, tmp_path, monkeypatch):
    model, processor = make_lstm()
    downloaded = shutil.copytree(tiny_encoders["backbone"], tmp_path / "downloaded")
    (downloaded / "model.safetensors").chmod(0o600)
    files = [downloaded / "model.safetensors", downloaded / "config.json"]
    monkeypatch.setattr(kept_encoders, "_downloaded_files", lambda _: files)
    processor.encoders["backbone"], out = "you/backbone", tmp_path / "out"
    before = os.umask(umask)
    try:
        model.save_pretrained(out / "shards", max_shard_size="20KB")
        model.save_pretrained(out / "variant", variant="small")
        model.save_pretrained(out / "saved")
        processor.save_pretrained(out / "saved")
        publish(out / "saved", "you/signs", dry_run=out / "published")
    finally:
        os.umask(before)
    assert len(list(out.glob("shards/*.safetensors"))) > 1
    assert {path.stat().st_mode & 0o777 for path in out.rglob("*") if path.is_file()} == {0o666 & ~umask}
