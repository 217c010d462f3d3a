"""A run's progress: its step and each epoch's scores, as a file and as a plot."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json

FORMAT = 1


@dataclass(frozen=True)
class Epoch:
    """An epoch's loss and validation scores. Epoch 0 is the checkpoint that a run starts from.

    `loss` is the mean over the training tokens. A self-critical epoch has the mean `reward` of its samples instead.
    """

    epoch: int
    loss: float | None
    scores: dict[str, float]
    reward: float | None = None


@dataclass
class TrainingState:
    """The steps taken and the finished epochs. `loss_sum / tokens` is the current epoch's mean loss or reward."""

    step: int = 0
    loss_sum: float = 0.0
    tokens: int = 0
    history: list[Epoch] = field(default_factory=list)

    @property
    def epochs_done(self) -> int:
        return self.history[-1].epoch if self.history else 0

    @property
    def best(self) -> Epoch:
        """The epoch with the highest CIDEr, and of several such the latest."""
        return max(reversed(self.history), key=_cider)

    @property
    def epochs_without_gain(self) -> int:
        return self.epochs_done - max(self.history, key=_cider).epoch if self.history else 0


def write_state(state: TrainingState, path: Path) -> None:
    write_json(path, {"format": FORMAT, **asdict(state)}, durable=True)


def read_state(path: Path) -> TrainingState:
    saved = read_json(path)
    unreadable = InputError(f"{path}: not a training state that this version of tellmore can read")
    try:
        state = TypeAdapter(TrainingState).validate_python(saved)
    except ValidationError as error:
        raise unreadable from error
    whole = saved.keys() >= vars(state).keys() and all("cider" in epoch.scores for epoch in state.history)
    if not whole or saved.get("format") != FORMAT:
        raise unreadable
    return state


def curves_png(state: TrainingState) -> bytes:
    """Plots the training loss or reward, and the validation scores, by epoch."""
    from tellmore.report.figures import BLUE, ORANGE, figure_bytes, new_figure  # Matplotlib is slow to import

    scores = {"cider": ("CIDEr", BLUE), "bleu_4": ("BLEU-4", ORANGE)}
    history, best = state.history, state.best
    figure = new_figure(3.2, width=8.4)
    training, validation = figure.subplots(1, 2, sharex=True)

    name = "loss" if history[-1].reward is None else "reward"
    trained = [epoch for epoch in history if epoch.epoch]
    training.plot([row.epoch for row in trained], [getattr(row, name) for row in trained], ".-", color="#444444")
    training.set_title(f"Mean {name} in training")
    for key, (label, colour) in scores.items():
        values = [row.scores[key] for row in history]
        validation.plot([row.epoch for row in history], values, ".-", color=colour, label=label)
    ring = {"markersize": 11, "markerfacecolor": "none", "color": "black"}
    validation.plot(best.epoch, best.scores["cider"], "o", label=f"best: {best.scores['cider']:.3f}", **ring)
    validation.set_title("Validation scores")
    validation.set_ylim(0, 1.1 * max(row.scores[key] for row in history for key in scores) or 1)
    validation.legend(frameon=False)
    for axes in (training, validation):
        axes.set_xlabel("Epoch" if history[0].epoch else "Epoch (0 is the starting checkpoint)")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=10, steps=None)
    return figure_bytes(figure, "png")


def _cider(epoch: Epoch) -> float:
    return epoch.scores["cider"]
