"""A picture of a run's progress."""

import io

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tellmore.training.position import Position

_SCORES = {"cider": ("CIDEr", "#0072b2"), "bleu_4": ("BLEU-4", "#d55e00")}


def curves_png(position: Position) -> bytes:
    history, best = position.history, position.best
    figure = Figure(figsize=(9, 3.4))
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.15, "top": 0.9}
    training, validation = figure.subplots(1, 2, sharex=True, gridspec_kw=margins)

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
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(stream := io.BytesIO(), format="png", dpi=110)
    return stream.getvalue()
