"""The text of a checkpoint's card. The model and the processor each write their own part."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import transformers
import yaml

from .bundled_models import BUNDLED_KEY
from .cards import REPO, Card, plain, table
from .training_record import TrainingRecord

_FROM_IMAGES = 'inputs = processor(images=["photo.jpg"]{text}, return_tensors="pt")'
_FROM_FEATURES = 'inputs = processor(region_features=[features], boxes=[boxes]{text}, return_tensors="pt")'
_LONGEST_ID = 96
_CONTEXT = '"The text around the image."'
_PIPELINE = """
The pipeline works too:

```python
from transformers import pipeline

pipeline("image-text-to-text", "{repo}", trust_remote_code=True)("photo.jpg", {text})
```
"""
_TITLE = Card(
    {"title": f"# {REPO}\n\nA model that writes text about images, made with tellmore."},
    defaults={"library_name": "transformers", "pipeline_tag": "image-text-to-text"},
    tags=("tellmore", "image-captioning", "custom_code"),
    ahead_of={
        "study": ("validation", "processor", "model"),
        "validation": ("processor", "model"),
        "processor": ("model",),
    },
)
_LIMITS = """## Limits

The model can name things that are not in the image and miss things that are, and it repeats the biases of the texts it
was trained on. A person should check its texts before anyone relies on them, as alt text above all."""


@dataclass(frozen=True)
class Evaluation:
    """Scores on one split of some data, by decoder. None stands for the only decoder."""

    data: str
    split: str | None
    synthetic: bool
    scores: Mapping[str | None, Mapping[str, float | None]]

    @property
    def shown_name(self) -> str:
        return f"{self.data} (synthetic)" if self.synthetic else self.data

    @property
    def metrics(self) -> list[dict[str, Any]]:
        return [
            {"type": metric, "value": value} | ({"name": f"{metric} ({decoder})", "config": decoder} if decoder else {})
            for decoder, scores in self.scores.items()
            for metric, value in scores.items()
            if value is not None
        ]

    def index(self) -> list[dict[str, Any]]:
        """As the `model-index` of a card's metadata."""
        data = {"name": self.shown_name, "type": _as_id(self.data)} | ({"split": self.split} if self.split else {})
        return [
            {"name": REPO, "results": [{"task": {"type": "image-to-text"}, "dataset": data, "metrics": self.metrics}]}
        ]


def _as_id(name: str) -> str:
    """The Hub refuses a card unless a data set's `type` has the form of a repository's name."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"\w+", letters))[:_LONGEST_ID].rstrip("-") or "unspecified"


def processor_card(settings: Mapping[str, Any], words: int, reads_images: bool, reads_context: bool) -> Card:
    minor_version = ".".join(transformers.__version__.split(".")[:2])
    refusal = "" if reads_images else "\nIt was trained on features from another tool, and refuses raw images.\n"
    inputs = (_FROM_IMAGES if reads_images else _FROM_FEATURES).format(text=f", text=[{_CONTEXT}]" * reads_context)
    asked = f"text={_CONTEXT}, return_full_text=False" if reads_context else 'text=""'
    text = f"""## Use

The repository holds the model's code, which needs Python 3.11 or later and
`pip install "transformers~={minor_version}.0" timm`.
Where tellmore is installed, `import tellmore` takes the place of `trust_remote_code=True`.
{refusal}
```python
from transformers import AutoModelForImageTextToText, AutoProcessor

processor = AutoProcessor.from_pretrained("{REPO}", trust_remote_code=True)
model = AutoModelForImageTextToText.from_pretrained("{REPO}", trust_remote_code=True)
{inputs}
print(processor.batch_decode(model.generate(**inputs), skip_special_tokens=True))
```
{_PIPELINE.format(repo=REPO, text=asked) if reads_images else ""}
## Processor

The tokenizer has {words:,} entries. The weights suit only the features that these settings give.

{folded_yaml("The settings", settings)}{_bundled_note(settings)}"""
    return _TITLE | Card({"processor": text})


def _bundled_note(settings: Mapping[str, Any]) -> str:
    origins = (settings.get("origins") or {}).get("names") or {}
    names = {key: origins.get(key, {}).get("name") for key in _bundled(settings)}
    rows = [[f"`{key}/`", plain(name or "A local folder, whose origin is not recorded")] for key, name in names.items()]
    return bool(rows) * (
        "\n\n## Pretrained encoders\n\nThe repository holds copies of these models. **They keep their own licences**, "
        f"whichever licence this card states.\n\n{table(['Folder', 'Copied from'], rows)}"
    )


def _bundled(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from [key] if BUNDLED_KEY in value else _bundled(value)


def model_card(model: Any, record: TrainingRecord | None) -> Card:
    summary = (type(model).__doc__ or "").strip().partition("\n")[0]
    parts = [f"## Model\n\n`{type(model).__name__}`, with {model.num_parameters():,} weights. {summary}"]
    if extractor := getattr(model.config, "region_extractor", None):
        parts.append(f"It takes precomputed {plain(extractor)} features, and suits no others.")
    return training_card(parts, record, unused="regions" if extractor else None)


def training_card(
    about: list[str], record: TrainingRecord | None, unused: str | None = None, code: bool = True
) -> Card:
    """`about` are the first paragraphs. `unused` is a key of the recipe, and `code` whether the repository has any."""
    parts = list(about)
    if record is None:
        parts.append("No record of training fits these weights, so this card states no recipe and no scores.")
    else:
        used = {key: value for key, value in record.recipe.items() if key != unused}
        parts += filter(None, ["## Training", _data(record), folded_yaml("The recipe", used)])
    index = _validation(record).index() if record and record.scores else None
    sections = {
        "model": "\n\n".join([*parts, _LIMITS]),
        "validation": _scores(record) if record else None,
        "study": None,  # its scores were those of older weights
    }
    title = _TITLE if code else replace(_TITLE, tags=[tag for tag in _TITLE.tags if tag != "custom_code"])
    return title | Card(sections, facts={"model-index": index})


def scores_table(first_column: str, rows: Mapping[str, Mapping[str, float | None]]) -> str:
    metrics = list(dict.fromkeys(metric for scores in rows.values() for metric in scores))
    cells = (
        [plain(name), *("" if scores.get(metric) is None else f"{scores[metric]:.4f}" for metric in metrics)]
        for name, scores in rows.items()
    )
    return table([first_column, *map(plain, metrics)], cells)


def _data(record: TrainingRecord) -> str:
    if not record.dataset:
        return ""
    name, count = plain(record.dataset.get("name")), record.dataset.get("train_images")
    synthetic = " **The data is synthetic**, so expect nothing of this model on real photographs."
    return f"It was trained on {plain(count)} images of {name}.{synthetic * bool(record.dataset.get('synthetic'))}"


def _scores(record: TrainingRecord) -> str:
    if not record.scores:
        return "These weights were saved between two validations, or after the best one, and carry no scores."
    images = plain(record.dataset.get("validation_images", "the"))
    synthetic = " **The data is synthetic.**" * bool(record.dataset.get("synthetic"))
    return (
        f"## Validation scores\n\nGreedy texts for {images} validation images, scored during training. The values are "
        "unscaled. This epoch was chosen for its score on these same images, so expect less on new ones."
        f"{synthetic}\n\n" + scores_table("Epoch", {str(record.epoch): record.scores})
    )


def _validation(record: TrainingRecord) -> Evaluation:
    name = str(record.dataset.get("name") or "unspecified")
    return Evaluation(name, "validation", bool(record.dataset.get("synthetic")), {None: record.scores})


def folded_yaml(title: str, values: Mapping[str, Any]) -> str:
    text = yaml.safe_dump(dict(values), sort_keys=False, allow_unicode=True)
    return f"<details><summary>{title}</summary>\n\n```yaml\n{text}```\n\n</details>"
