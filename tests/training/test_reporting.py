import pytest
from accelerate.tracking import GeneralTracker
from PIL import Image

from tellmore import InputError
from tests.training.runs import stop_before


class Notebook(GeneralTracker):
    name, requires_logging_directory, tracker = "notebook", False, None

    def __init__(self):
        super().__init__()
        self.rows, self.finished = [], 0

    def store_init_configuration(self, values):
        self.settings = values

    def log(self, values, step=None):
        self.rows.append((step, values))

    def finish(self):
        self.finished += 1


def test_a_tracker_gets_each_figure_once_though_steps_are_taken_again(fit, tmp_path, monkeypatch):
    notebook = Notebook()
    stop_before(22, monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, "batch_size=1", trackers=[notebook])
    run = fit(tmp_path, "batch_size=1", trackers=[notebook])
    assert [(step, next(iter(values))) for step, values in notebook.rows] == [
        (10, "train/loss"),
        (13, "validation/bleu_1"),
        (20, "train/loss"),
        (26, "validation/bleu_1"),
    ]
    assert notebook.rows[-1][1]["validation/cider"] == run.history[-1].scores["cider"]
    assert (notebook.settings["model.hidden_size"], notebook.finished) == (16, 2)


def test_a_tracker_that_fails_does_not_end_the_run(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(Notebook, "log", lambda *_, **__: 1 / 0)
    assert len(fit(tmp_path, trackers=[Notebook()]).history) == 2


def test_a_tracker_that_is_absent_is_named_before_any_work(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.training.launch.get_available_trackers", list)
    with pytest.raises(InputError, match="pip install wandb"):
        fit(tmp_path / "run", trackers=["wandb"])
    with pytest.raises(InputError, match=r"no tracker 'board'.*tensorboard"):
        fit(tmp_path / "run", trackers=["board"])
    assert not (tmp_path / "run").exists()


def test_the_plot_has_a_line_for_the_validation_cider(fit, tmp_path, monkeypatch):
    monkeypatch.setattr("tellmore.training.loop.Validation.__call__", lambda _: {"cider": 0.5, "bleu_4": 0.2})
    fit(tmp_path)
    with Image.open(tmp_path / "curves.png") as plot:
        counts = {colour: count for count, colour in plot.convert("RGB").getcolors(1 << 20)}
    assert counts[0x00, 0x72, 0xB2] > 300
