"""A picture of a run's progress."""

from matplotlib.ticker import MaxNLocator

from tellmore.report.figures import BLUE, ORANGE, figure_bytes, new_figure
from tellmore.training.position import Position

_SCORES = {"cider": ("CIDEr", BLUE), "bleu_4": ("BLEU-4", ORANGE)}


def curves_png(position: Position) -> bytes:
    history, best = position.history, position.best
    figure = new_figure(3.2, width=8.4)
    training, validation = figure.subplots(1, 2, sharex=True)

    name = "loss" if history[-1].reward is None else "reward"
    trained = [epoch for epoch in history if epoch.epoch]
    training.plot([one.epoch for one in trained], [getattr(one, name) for one in trained], ".-", color="#444444")
    training.set_title(f"Mean {name} in training")
    for key, (label, colour) in _SCORES.items():
        values = [one.scores[key] for one in history]
        validation.plot([one.epoch for one in history], values, ".-", color=colour, label=label)
    ring = {"markersize": 11, "markerfacecolor": "none", "color": "black"}
    validation.plot(best.epoch, best.scores["cider"], "o", label=f"best: {best.scores['cider']:.3f}", **ring)
    validation.set_title("Validation scores")
    validation.set_ylim(0, 1.1 * max(one.scores[key] for one in history for key in _SCORES) or 1)
    validation.legend(frameon=False)
    for axes in (training, validation):
        axes.set_xlabel("Epoch" if history[0].epoch else "Epoch (0 is the starting checkpoint)")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure_bytes(figure, "png")
