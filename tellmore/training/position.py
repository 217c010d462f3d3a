"""How far a run has come."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tellmore.records.files.text_files import read_json
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import write_json

FORMAT = 1


@dataclass(frozen=True)
class Epoch:
    """`scores` are those of greedy texts for the validation images. Epoch 0 is the checkpoint that a run starts from.

    `loss` is the mean over the training tokens. A self-critical epoch has the mean `reward` of its samples instead.
    """

    epoch: int
    loss: float | None
    scores: dict[str, float]
    reward: float | None = None


@dataclass
class Position:
    """`loss_sum` and `tokens` give the mean loss of the epoch under way, or its mean reward."""

    step: int = 0
    loss_sum: float = 0.0
    tokens: int = 0
    history: list[Epoch] = field(default_factory=list)

    @property
    def epochs_done(self) -> int:
        return self.history[-1].epoch if self.history else 0

    @property
    def best(self) -> Epoch:
        """The epoch with the highest CIDEr, and the later one of equals."""
        return max(reversed(self.history), key=_cider)

    @property
    def epochs_without_gain(self) -> int:
        return self.epochs_done - max(self.history, key=_cider).epoch if self.history else 0


def write_position(position: Position, path: Path) -> None:
    write_json(path, {"format": FORMAT, **asdict(position)}, durable=True)


def read_position(path: Path) -> Position:
    saved = read_json(path)
    unreadable = InputError(f"{path}: not a run's position that this version of tellmore can read")
    try:
        position = TypeAdapter(Position).validate_python(saved)
    except ValidationError as error:
        raise unreadable from error
    whole = saved.keys() >= vars(position).keys() and all("cider" in epoch.scores for epoch in position.history)
    if not whole or saved.get("format") != FORMAT:
        raise unreadable
    return position


def _cider(epoch: Epoch) -> float:
    return epoch.scores["cider"]
