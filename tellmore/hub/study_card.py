"""The part of a checkpoint's card that comes from a study of it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from modeling_relation_transformer.cards import Card, plain
from modeling_relation_transformer.model_card import Evaluation, scores_table
from tellmore.backends.adapters import weights_revision
from tellmore.records.files.text_files import check_format, read_json
from tellmore.runtime.errors import InputError


def read_study(path: Path, checkpoint: Path) -> tuple[str, Evaluation]:
    """Its section of the card, and its scores."""
    results = read_json(path)
    try:
        check_format(path, results.get("format"), 1)
        settings, images = results["settings"], int(results["images"]["studied"])
        if settings["model"]["revision"] != weights_revision(str(checkpoint)):
            raise InputError(f"{path}: this study was not made with the checkpoint {checkpoint} as it is now")
        scores = {name: system["scores"] for name, system in results["systems"].items()}
        data, split = PureWindowsPath(settings["data"] or "the sample").name, settings.get("split")
        source = f"{images:,} images of {plain(data)}" + (f", split {plain(split)}" if split else "")
        synthetic = bool(results.get("synthetic"))
        parts = [
            "## Scores by decoder",
            f"From `tellmore study` on {source}. The values are unscaled." + " **The data is synthetic.**" * synthetic,
            scores_table("Decoder", scores),
            *([_copying(results["copying"], scores)] if results.get("copying") else []),
        ]
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: this is not the results.json of a study of a model ({error!r})") from error
    return "\n\n".join(parts), Evaluation(data, split, synthetic, scores)


def with_study(card: Card, section: str, evaluation: Evaluation) -> Card:
    """The study's scores go into the metadata, unless they are those of rows that training had seen."""
    card = replace(card, sections={**card.sections, "study": section})
    index = card.facts.get("model-index")
    trained_on = index and index[0]["results"][0]["dataset"]["name"]
    is_seen = evaluation.split in ("train", "validation") and trained_on == evaluation.shown_name
    return card if is_seen or not evaluation.metrics else card | Card({}, facts={"model-index": evaluation.index()})


def _copying(copying: Mapping[str, Any], scores: Mapping[str, Mapping[str, float]]) -> str:
    tests, baseline = copying["tests"], copying["copy_the_context"]["cider"]
    above = [plain(name) for name, test in tests.items() if test["significant"] and test["difference"] > 0]
    rows = {name: {key: own.get(key) for key in ("cider", "copied")} for name, own in scores.items()}
    rows["The context itself"] = {"cider": baseline, "copied": copying["copy_the_context"]["copied"]}
    rows["The references"] = {"copied": copying["copied_by_references"]}
    verdict = f"Significantly above the context's own CIDEr: {', '.join(above)}."
    return (
        "### Copying from the context\n\n`copied` is the share of a text's words that its context holds. "
        f"{verdict if above else '**No decoder has a significantly higher CIDEr than the context itself.**'}\n\n"
        + scores_table("Texts", rows)
    )
