"""Draw the introduction's picture: python docs/images/introduction.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr
from sklearn.datasets import make_moons

import diagnostics
from ensemble import IRTEnsembleClassifier


def draw_curves(items: pd.DataFrame, ax: Axes) -> None:
    """Plot the chance of a right answer to three items, at their posterior means."""
    ability = np.linspace(0, 3.5, 200)
    chosen = {
        "easiest": (items["difficulty"].idxmin(), "#0072B2", "--"),
        "most discriminating": (items["discrimination"].idxmax(), "#D55E00", "-"),
        "hardest": (items["difficulty"].idxmax(), "#222222", ":"),
    }
    for label, (item, colour, dashes) in chosen.items():
        slope, difficulty = items.loc[item, ["discrimination", "difficulty"]]
        chance = ndtr(slope * ability - difficulty)
        ax.plot(ability, chance, dashes, color=colour, linewidth=2, label=label)
    ax.set(xlabel="Ability", ylabel="Chance of a right answer")
    ax.legend(loc="center right", frameon=False)


def draw() -> Figure:
    """Grade the default pool on two noisy half-moons, and plot the fit."""
    X, y = make_moons(200, noise=0.25, random_state=0)
    # By default an ensemble waits only for the abilities; here the items matter too.
    model = IRTEnsembleClassifier(random_state=0, fit_options={"converge_on": None})
    result = model.fit(X, y).result_

    figure = Figure(figsize=(9, 8), layout="constrained")
    answers, curves, abilities, samples = (
        part.subplots() for part in figure.subfigures(2, 2).flat
    )
    diagnostics.plot_responses(result, ax=answers)
    answers.set(title="A. Who got which sample right", xticks=[1, 100, 200])
    draw_curves(diagnostics.item_table(result, check_fit=False), curves)
    curves.set_title("B. The curves of three samples")
    diagnostics.plot_abilities(result, ax=abilities)
    abilities.set_title("C. The classifiers' abilities")
    diagnostics.plot_difficulty_map(result, X, labels=y, ax=samples)
    samples.set_title("D. The samples' difficulties", pad=22)
    return figure


if __name__ == "__main__":
    draw().savefig(Path(__file__).with_suffix(".png"), dpi=130)
