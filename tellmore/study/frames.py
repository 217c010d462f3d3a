"""A study's figures as flat rows, one for each system and one for each text."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import Any

from tellmore.grounding.links import STATUSES
from tellmore.records import Prediction
from tellmore.report.accused import ShownText
from tellmore.scoring import Scores

_COUNTS = ("texts", "mean_words", "mean_sentences", "cut_off", "empty", "refused", "prompt_tokens", "completion_tokens")


def system_rows(results: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A figure that has an interval is followed by its `_low` and `_high` ends."""
    for name, system in results["systems"].items():
        row = {"system": name, **results["settings"].get("systems", {}).get(name, {})}
        row |= {key: system[key] for key in _COUNTS if key in system}
        parts = [system["scores"] | {"intervals": system["intervals"]}]
        for part in (*parts, *(system[key] for key in ("grounding", "structure", "verdicts") if key in system)):
            for key, bounds in part["intervals"].items():
                if part[key] is not None:
                    row |= {key: part[key], f"{key}_low": bounds[0], f"{key}_high": bounds[1]}
        yield row


def text_rows(
    texts: Mapping[str, Sequence[Prediction]], scores: Mapping[str, Scores], shown: Sequence[ShownText]
) -> Iterator[dict[str, Any]]:
    """`texts` and `scores` are those of each run."""
    linked = {(text.system, text.id): text.text for text in shown}
    for run, predictions in texts.items():
        for place, row in enumerate(predictions):
            text = linked[run, row.id]
            values = {key: float(rows[place]) for key, rows in scores[run].rows.items()} if scores else {}
            found: dict[str, Any] = {key: None if isnan(value) else value for key, value in values.items()}
            if text.objects is not None:
                found |= {
                    f"{status}_phrases": sum(link.status == status for link in text.links) for status in STATUSES[:2]
                }
            if text.claims is not None:
                faults = sum(claim.is_fault for claim in text.claims)
                found |= {"faithfulness": text.faithfulness, "claims": len(text.claims), "faults": faults}
            sizes = {"words": len(row.text.string.split()), "sentences": len(row.text.spans)}
            about = {"cut_off": row.cut_off, "refused": bool(row.refusal)}
            yield {"id": row.id, "system": run, "text": row.text.string, **sizes, **about, **found}
