"""The steps of `make.py`. Each has tellmore store something, and may note what tellmore then makes of it."""

import gzip
import io
import json
import shutil
import sqlite3
import sys
from contextlib import closing, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import httpx2
import inputs
import pyarrow
import torch
import transformers
import yaml
from pyarrow import parquet

import tellmore
from tellmore.alt_text import apply_drafts, export_decisions
from tellmore.alt_text.checked_drafts import Draft, Mark
from tellmore.alt_text.reviewing.decisions import Action
from tellmore.alt_text.reviewing.store import Store
from tellmore.cli import main as run_command
from tellmore.ratings import prepare
from tellmore.ratings.site import participants
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.participants import Arrival
from tellmore.records import read_examples
from tellmore.records.files import downloads
from tellmore.scoring.meteor.paraphrases import load_table
from tellmore.training.run_folder import RunFolder

BACKBONE = {"backbone": "models/backbone", "backbone_size": 64}
SCHEDULE = {"epochs": 2, "batch_size": 1, "save_every": 35, "warmup_steps": 2, "schedule": "cosine"}
SCHEDULE |= {"learning_rate": 0.03, "mixed_precision": "no", "min_word_count": 1}
RECIPES = {
    "relation_transformer": {
        "model": {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
        | {"encoder_layers": 1, "decoder_layers": 1, "feature_dropout": 0},
        "regions": BACKBONE | {"detector": "models/detector", "detector_size": 32, "max_regions": 3},
    },
    "context_lstm": {
        "model": {"hidden_size": 8, "embedding_size": 8, "attention_size": 8, "attention_grid": 3}
        | {"copy_context": True},
        "encoders": BACKBONE | {"grid": 2, "context_encoder": "models/bert"},
    },
    "oscar": {
        "model": {"bert": "models/bert", "copy_context": True},
        "regions": BACKBONE | {"detector": None, "grid": 2},
    },
}
WRITING = "--data examples.jsonl --precision fp32 --limit 3 --decoders g,b2,db2,n50"
noted = {}


def tell(name, line, *, cpu=True):
    """Runs a command, and notes it for the tests with the JSON that it printed."""
    noted[f"command {name}"] = arguments = line.split() + ["--device", "cpu"] * cpu
    with patch.object(sys, "argv", ["tellmore", *arguments]), redirect_stdout(io.StringIO()) as printed:
        try:
            run_command()
        except SystemExit as stop:
            assert not stop.code, line
    if "--json" in arguments:
        noted[f"printed {name}"] = json.loads(printed.getvalue())


def logits(checkpoint, **arguments):
    """The arguments for its processor, and what the model makes of them."""
    processor = transformers.AutoProcessor.from_pretrained(checkpoint)
    model = transformers.AutoModelForImageTextToText.from_pretrained(checkpoint)
    arguments["text_target"] = ["a red couch."]
    with torch.no_grad():
        return [arguments, model(**processor(**arguments)).logits.tolist()]


def note_logits(checkpoint, **arguments):
    noted[f"logits {checkpoint}"] = logits(checkpoint, **arguments)


def without_this_folder(path):
    path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))


class Stopped(Exception):
    pass


def train(name, recipe, **context):
    """Leaves a run that was stopped five steps before its end. Notes how the whole run goes."""
    Path(f"{name}.yaml").write_text(yaml.safe_dump(recipe))
    line, save = f"train --recipe {name}.yaml --data examples.jsonl --out", RunFolder.save_last

    def save_and_stop(folder, model, processor, position):
        save(folder, model, processor, position)
        if position.step == recipe["save_every"]:
            raise Stopped

    tell(f"train {name}", f"{line} whole")
    noted[f"history {name}"] = json.loads(Path("whole/training.json").read_text())["history"]
    noted[f"end {name}"] = logits("whole/last", images=["site/0.png"], **context)
    shutil.rmtree("whole")
    with patch.object(RunFolder, "save_last", save_and_stop), suppress(Stopped):
        tell(f"train {name}", f"{line} runs/{name}")
    note_logits(f"runs/{name}/best", images=["site/0.png"], **context)
    tell(f"generate {name}", f"generate {WRITING} --model runs/{name}/best --out texts/{name}")


def models():
    inputs.write_models()
    inputs.write_data()
    for family, own in RECIPES.items():
        model = own["model"] | {"type": family, "dropout": 0, "max_text_length": 10}
        context = {} if family == "relation_transformer" else {"text": ["the couch of room 0"]}
        train(family, own | SCHEDULE | {"model": model}, **context)
        tell(f"publish {family}", f"publish runs/{family} you/model --dry-run published/{family}", cpu=False)
        note_logits(f"published/{family}", images=["site/0.png"], **context)

    words = ["a", "red", "couch", "UNK"]
    torch.save(inputs.published_weights(len(words) + 1), "weights.pth")
    Path("words.json").write_text(json.dumps({"ix_to_word": dict(enumerate(words, 1))}))
    tell("convert", "convert weights.pth --vocabulary words.json --out converted", cpu=False)
    features = torch.rand(1, 2, 6).tolist()
    note_logits("converted", region_features=features, boxes=[[[0, 0, 0.5, 1], [0.2, 0.4, 0.9, 0.6]]])


def study():
    judging = "--metrics bleu,rouge_l,cider --linker paper --embedding-model models/bert --examples 1"
    tell("study", f"study {WRITING},gr --split all --model runs/relation_transformer/best {judging} --out study")
    tell("score", "score study/predictions.jsonl --references examples.jsonl --metrics bleu,rouge_l,cider --json")


def drafts():
    tell("describe", "describe site/0.png --model models/chat --precision fp32 --max-new-tokens 6 --json")
    tell("alt-text", "alt-text poor.html --model models/chat --out drafts")
    noted["version of the drafts"] = tellmore.__version__


def corpus():
    tell("corpus build", "corpus build site --size 32 --out corpus", cpu=False)
    answer = {"parse": {"title": "Room", "revid": 7, "text": Path("site/0.html").read_text()}, "query": {"pages": []}}
    with patch("tellmore.pages.fetching.Fetcher.get", return_value=json.dumps(answer).encode()):
        wiki = "--api https://wiki.invalid/w/api.php --beyond-commons --no-images"
        tell("corpus build wiki", f"corpus build --title Room {wiki} --out wiki", cpu=False)
    tell("corpus stats", "corpus stats corpus --sentence-model models/bert --out statistics")
    without_this_folder(Path("statistics/text_purpose/config.json"))
    without_this_folder(Path("cache/text-purpose/latest.json"))
    texts = {"predictions": ["a red bed in a room.", "the bed of room 2"], "device": "cpu"}
    noted["text_purpose"] = [texts, tellmore.load_metric("text_purpose").compute(**texts)]


def grid():
    design = {"models": {"Mine": "oscar.yaml"}, "targets": ["description"], "contexts": ["other"], "seeds": [0]}
    Path("grid.yaml").write_text(yaml.safe_dump(design))
    tell("grid", "grid --recipe grid.yaml --data corpus --out grid")


def rate(name, source, **options):
    """Three simulated raters, of whom the last stops after two texts."""
    options |= {"database": f"ratings/{name}.sqlite", "completion_code": "DONE"}
    noted[f"prepare {name}"] = [source, options]
    with closing(Database(prepare(source, **options))) as database:
        for rater, trials in enumerate((6, 6, 2)):
            participants.enrol(database, Arrival(f"simulated-{rater}"))
            for trial in range(trials):
                person = participants.with_id(database, f"simulated-{rater}")
                steps = [(rater + trial * at) % 5 / 4 for at in range(len(person.questions))]
                answers = {
                    one.name: one.min + step * (one.max - one.min)
                    for one, step in zip(person.questions, steps, strict=True)
                }
                is_check = any(person.text.startswith(text) for text in database.design.attention_checks)
                participants.save_trial(database, person, {} if is_check else answers, is_check)
            if trials == 6 and database.design.closing:
                participants.save_closing(database, person, {"languages": "English", "understood": "Yes"})
    with closing(sqlite3.connect(options["database"], isolation_level=None)) as connection:
        connection.execute("UPDATE images SET path = replace(path, ?, '')", [f"{Path.cwd()}/"])
        connection.execute("VACUUM")
    for suffix in ("csv", "jsonl"):
        tell("export", f"ratings export ratings/{name}.sqlite --out ratings/{name}.{suffix}", cpu=False)
    tell(f"analyze {name}", f"ratings analyze ratings/{name}.sqlite --no-regression --out analysis --json", cpu=False)


def ratings():
    rate("paragraphs", "study", images=3, trials=6)
    tell("correlate", "ratings correlate ratings/paragraphs.sqlite --metrics cider --json")
    names = [record["filename"] for record in json.loads(Path("corpus/wiki_split.json").read_bytes())["images"][:6]]
    rows = [{"filename": name, "description": f"a room {at}", "caption": f"room {at}"} for at, name in enumerate(names)]
    Path("generated.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    rate("concadia", "generated.jsonl", design="concadia", data="corpus", images=6, trials=6)


def reading():
    """METEOR's index, an image that was copied out of a table, and half a download."""
    Path("paraphrases.gz").write_bytes(gzip.compress(b"0.5\nred couch\nsofa\n", mtime=0))
    load_table(Path("paraphrases.gz"), Path("cache/meteor"))

    row = {"image": {"bytes": Path("site/0.png").read_bytes(), "path": "0.png"}, "caption": "a red couch"}
    parquet.write_table(pyarrow.Table.from_pylist([row]), "embedded.parquet")
    read_examples("embedded.parquet")

    answers = [httpx2.Response(200, headers={"Content-Length": "10", "ETag": "one"}, content=b"01234")]
    server = httpx2.MockTransport(lambda _: answers.pop() if answers else httpx2.Response(404))
    with patch.object(httpx2, "Client", return_value=httpx2.Client(transport=server)), suppress(tellmore.InputError):
        downloads.download("https://data.invalid/digits", Path("cache/datasets/digits"), lambda _: None)


def fine_tuning():
    """A backbone of transformers, a weight average, and a self-critical run from that checkpoint."""
    inputs.write_transformers_backbone()
    model = RECIPES["relation_transformer"]["model"] | {"dropout": 0, "max_text_length": 10, "normalise_regions": True}
    regions = {"backbone": "models/dino", "backbone_size": 32, "detector": None, "grid": 2}
    train("averaged", SCHEDULE | {"model": model, "regions": regions, "ema_decay": 0.9, "suppress_unknown": True})
    schedule = {key: value for key, value in SCHEDULE.items() if key != "min_word_count"}
    train("rewarded", schedule | {"start_from": "runs/averaged/best", "self_critical": {"samples": 2}})


def tags():
    """The parts of speech of a corpus, in the cache."""
    tell("tags", "corpus stats corpus --sentence-model models/bert --out scratch")
    shutil.rmtree("scratch")


def drafts_to_rate():
    tell("alt-text for rating", "alt-text poor.html --model models/chat --for-rating --out drafts-to-rate")


def drafts_to_apply():
    tell("alt-text to apply", "alt-text poor.html --model models/chat --out drafts-to-apply")


def applied():
    """The record from which an apply can be undone."""
    shutil.copy("poor.html", "applied.html")
    tell("alt-text applied", "alt-text applied.html --model models/chat --out drafts-applied")
    assert apply_drafts("applied.html", "drafts-applied", unreviewed=True).changed


def verdicts():
    """The files of `verify`, its caches, and a study's phrases."""
    inputs.write_phrase_detector("models/owl")
    inputs.write_judge("models/judge")
    rows = [{"id": at, "image": f"site/{at}.png", "text": "A dog is on a couch."} for at in range(2)]
    Path("to-verify.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    tell("verify", "verify to-verify.jsonl --judge models/judge --detector models/owl --out verified")
    tell(
        "phrases", "study --predictions to-verify.jsonl --linker open --detector models/owl --examples 0 --out phrases"
    )
    for report in ("verified", "phrases"):
        Path(report, "report.html").unlink()


def embeddings():
    inputs.write_clip("models/clip")
    tell("clip", "score to-verify.jsonl --metrics clip_score --clip-model models/clip --json")


def decisions():
    """A review's decisions with an exception, their CSV file, and a baseline."""
    Path("decided.html").write_text("<p>One <img src=site/0.png></p>\n<p>Two <img src=site/0.png></p>\n")
    tell("baseline", "alt-text decided.html --check --baseline baseline.json --update-baseline", cpu=False)
    export_decisions("decided.html", "decisions.csv", "decisions")
    store = Store(Path("decisions"))
    (key,) = [item.key for item in store.items()]
    store.set_drafts(key, [Draft("A red dog", marks=(Mark(2, 5, "unsupported", "It is red.", [[0, 0, 1, 1]]),))], None)
    item = store.item(key)
    made = [item.decision(None, Action.EDITED, "A dog"), item.decision(item.places[1].id, Action.DECORATIVE)]
    store.decide(made, {key: 0})
    export_decisions("decided.html", "decisions.csv", "decisions", overwrite=True)


def adapter():
    """A run that fine-tuned a chat model, and what its adapter then writes."""
    settings = "start_from=models/chat model.prompt=couch model.max_text_length=4 train_images=3 mixed_precision=no"
    tell("adapter", f"train --recipe chat-lora-tiny --data examples.jsonl --out adapted {settings}")
    for config in Path("adapted").glob("*/adapter_config.json"):
        config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "models/chat"}))
    tell("describe adapted", "describe site/0.png --model adapted --context red --precision fp32 --json")
