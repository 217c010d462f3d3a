"""`verify`: the claims of a predictions file, or of one text, checked against the images."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tellmore import __version__
from tellmore.backends.endpoint import Endpoint, ModelLike, judge_on_server
from tellmore.discourse.accusations import commonest_invented, compare_rates, verdict_rates, verdict_summary
from tellmore.features import Picture, check_images
from tellmore.features.images import picture_at
from tellmore.grounding.links import LinkedText
from tellmore.records import Data, DataLike, Example, Prediction, Text, read_predictions
from tellmore.records.fields import text_value
from tellmore.records.files.image_files import is_image_name
from tellmore.records.files.text_files import Row
from tellmore.records.joined import match_rows
from tellmore.records.sources import read_data
from tellmore.report.accused import ShownText, marked_for_a_terminal, render_verification, verdict_lines
from tellmore.report.output import CLAIMS, REPORT, RESULTS, Output
from tellmore.runtime.errors import InputError, some_of
from tellmore.runtime.pretrained import remembered_revisions
from tellmore.runtime.processes import is_first_process
from tellmore.runtime.storage import user_path
from tellmore.verification import demo

FORMAT = 1


@dataclass(frozen=True)
class Verification:
    """Checked texts in the order of their rows. `results` is what `results.json` holds, and `report` the page."""

    texts: Sequence[ShownText]
    results: dict[str, Any]
    report: Path | None = None

    @property
    def rows(self) -> list[dict[str, Any]]:
        """What `claims.jsonl` holds: each text's faithfulness and claims."""
        return [claims_row(shown.id, shown.system, shown.text) for shown in self.texts]

    def summary(self, *, colour: bool = False) -> str:
        """Each text with its unsupported words marked, and then each system's figures."""
        texts = [marked_for_a_terminal(shown, colour=colour) for shown in self.texts]
        return "\n\n".join([*texts, *(["\n".join(verdict_lines(self.results))] if len(texts) > 1 else [])])


def claims_row(identity: str, system: str, text: LinkedText) -> dict[str, Any]:
    """One line of `claims.jsonl`."""
    claims = [
        {
            "text": text.text.string[slice(*checked.claim.span)],
            "start": checked.claim.span[0],
            "end": checked.claim.span[1],
            "sentence": checked.claim.sentence,
            "kind": checked.claim.kind,
            "statement": checked.claim.statement,
            "support": checked.support,
            "verdict": checked.verdict,
            "boxes": [list(box) for box in text.boxes_of(checked)],
            "focus": list(checked.claim.focus),
        }
        for checked in text.claims or ()
    ]
    score = text.faithfulness
    return {
        "format": FORMAT,
        "id": identity,
        "system": system,
        "faithfulness": score and round(score, 6),
        "claims": claims,
        "sentence_support": list(text.sentence_support),
        "gist": text.gist,
    }


@remembered_revisions()
def verify(
    predictions: str | Path | Data,
    data: DataLike | None = None,
    *,
    data_dir: str | Path | None = None,
    judge: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    detector: str | None = None,
    out: str | Path | None = None,
    device: str | None = None,
    precision: str = "fp32",
) -> Verification | None:
    """Checks each claim of each text in a predictions file against the text's image.

    Answers are cached, so a job that is started again continues. Under a launcher the processes share the images. The
    first returns the result, and the others None.

    >>> for row in verify("predictions.jsonl").rows:
    ...     print(row["id"], [claim["text"] for claim in row["claims"] if claim["verdict"] == "unsupported"])

    Args:
        predictions: A file as `read_predictions` takes it. As a `Data`, it can name its columns.
        data: Examples whose images belong to the rows of the same id. Without it, each row has an `image`.
        data_dir: The folder of a named data set, or where the paths of images start.
        judge: A chat model that reads images. By default SmolVLM-500M.
        endpoint: An OpenAI-compatible server, whose model `judge` then is.
        detector: The OWL-ViT or OWLv2 that finds the boxes.
        out: A folder for `claims.jsonl`, `results.json` and `report.html`.
        precision: A local judge's. `bf16` is faster on hardware that has it.
    """
    file, source = Data.of(predictions), None if data is None else Data.of(data, data_dir)
    path, judge = user_path(str(file)), judge_on_server(judge, endpoint)
    if is_image_name(path.name):
        raise InputError(f"{path} is an image. Give the text to check with --text")
    rows = read_predictions(path, file.columns, None if source else data_dir, objects=False, repeats=True)
    if source:
        rows = _with_images(rows, source)
    settings = {"predictions": str(path), **(source.record() if source else {"data": None})}
    return _verify(
        rows,
        _pictures(rows),
        settings,
        (judge, detector, device, precision),
        out,
        [path, source.path if source else None],
    )


@remembered_revisions()
def verify_text(
    image: str | Path,
    text: str,
    *,
    judge: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    detector: str | None = None,
    out: str | Path | None = None,
    device: str | None = None,
    precision: str = "fp32",
) -> Verification | None:
    """Checks each claim of one text against an image file. The other arguments are those of `verify`.

    >>> print(verify_text("bathroom.jpg", "A red towel hangs by the sink.").summary())
    """
    path, judge = user_path(image), judge_on_server(judge, endpoint)
    row = Prediction(path.name, text_value(Row({}, "--text"), "text", text), image=path)
    return _verify([row], [picture_at(path)], {"image": str(path)}, (judge, detector, device, precision), out, [path])


@remembered_revisions()
def verify_demo(
    *,
    judge: ModelLike | None = None,
    endpoint: str | Endpoint | None = None,
    detector: str | None = None,
    out: str | Path | None = None,
    device: str | None = None,
    precision: str = "fp32",
) -> Verification | None:
    """Checks a true text and one with planted errors for each of two photographs."""
    rows, judge = demo.demo_rows(), judge_on_server(judge, endpoint)
    return _verify(rows, _pictures(rows), {"demo": demo.ABOUT}, (judge, detector, device, precision), out, [])


def _with_images(rows: Sequence[Prediction], data: Data) -> list[Prediction]:
    """The rows with the data's images. A row keeps an image of its own that exists."""
    known = {example.id: replace(example, left_out=False) for example in read_data(data, left_out=True)}
    images: dict[tuple[str, str], Path | None] = {}
    for system in dict.fromkeys(row.system for row in rows):
        lacking = {row.id: row for row in rows if row.system == system and not (row.image and row.image.is_file())}
        matched = match_rows(lacking, known, data, "example with the id") if lacking else {}
        images |= {(system, row.id): known[identity].image for identity, row in matched.items()}
    return [replace(row, image=images.get((row.system, row.id), row.image)) for row in rows]


def _pictures(rows: Sequence[Prediction]) -> list[Picture]:
    """Each row's picture. A text without one can get no verdict, so that is an error before any model is loaded."""
    if bare := [row for row in rows if row.image is None]:
        raise InputError(
            f"{bare[0].origin}: there is no image for the ids {some_of(row.id for row in bare)}. "
            "Give each row an 'image', or name the data that has them with --data"
        )
    firsts = {row.image: Example(row.id, row.image, origin=row.origin) for row in reversed(rows)}
    pictures, skipped = check_images(list(reversed(firsts.values())))
    if skipped:
        others = f" So are {len(skipped) - 1:,} more." if skipped[1:] else ""
        raise InputError(f"an image is {skipped[0].reason}: {skipped[0].detail}.{others} See --data-dir")
    by_path = {picture.path: picture for picture in pictures}
    return [by_path[row.image] for row in rows if row.image]


def _verify(
    rows: Sequence[Prediction],
    pictures: Sequence[Picture],
    settings: dict[str, Any],
    models: tuple[ModelLike | None, str | None, str | None, str],
    out: str | Path | None,
    inputs: Sequence[Path | None],
) -> Verification | None:
    """`models` are the arguments of `Verifier`."""
    output = None if out is None else Output(out, *inputs, names=(CLAIMS, RESULTS, REPORT))
    with output.claimed() if output else nullcontext():
        from tellmore.verification.verifier import Verifier  # torch is slow to import, so bad input is refused first

        verifier, texts = Verifier(*models), list[Text](row.text for row in rows)
        linked = verifier.link(texts, [None] * len(rows), pictures=pictures)
        if not is_first_process():
            return None
        shown = [ShownText(row.id, row.system, row.image, text) for row, text in zip(rows, linked, strict=True)]
        settings |= {"linker": verifier.record(), "versions": {"tellmore": __version__}}
        done = Verification(shown, _results(shown, pictures, settings, verifier.notes) | verifier.report_use())
        if output is None:
            return done
        output.write_lines(CLAIMS, done.rows)
        output.write_results(done.results)
        return replace(done, report=output.write_report(render_verification(done.results, shown)))


def _results(
    texts: Sequence[ShownText], pictures: Sequence[Picture], settings: dict[str, Any], notes: Sequence[str]
) -> dict[str, Any]:
    """Intervals and tests resample images, so the texts of one image stay together."""
    systems: dict[str, dict[str, list[LinkedText]]] = {}
    for shown, picture in zip(texts, pictures, strict=True):
        systems.setdefault(shown.system, {}).setdefault(picture.digest, []).append(shown.text)
    by_image = {name: [own[image] for image in sorted(own)] for name, own in systems.items()}
    paired = len({frozenset(own) for own in systems.values()}) == 1
    rates = {name: verdict_rates(own) for name, own in by_image.items()}
    return {
        "format": FORMAT,
        "settings": settings,
        "images": {"studied": len({picture.digest for picture in pictures})},
        "notes": [*notes, *([] if paired else ["The systems wrote about different images, so they are not tested."])],
        "systems": {
            name: {"texts": sum(map(len, own)), "verdicts": verdict_summary(own), "invented": commonest_invented(own)}
            for name, own in by_image.items()
        },
        "verdict_comparisons": compare_rates(rates, ("faithfulness", "unsupported_claims")) if paired else [],
    }
