"""Fit a panel, and lay out the result."""

from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from irt_models import compat
from irt_models.exceptions import ConvergenceWarning, check_choice, check_count, warn
from irt_models.io import listing
from irt_models.model.results import FORMAT_VERSION, PANEL_VARIANT
from irt_models.panel.ballots import Ballots
from irt_models.panel.copies import find_likeness, vote_counts
from irt_models.panel.counting import Panel
from irt_models.panel.laplace import draw_accuracy, find_mode
from irt_models.panel.model import Parameters, Poll, log_confusions, panel_model

FEWEST_VOTERS = 3
# Priors on how far agreement misjudges accuracy: that of all voters, and of each.
COMMON_ERROR_SD, OWN_ERROR_SD = 0.2, 0.05


def fit_panel(
    ballots: Ballots, sampler: str, seed: int, draws: int = 1_000, **options: Any
) -> tuple[Panel, xr.DataTree]:
    """Return what counts new votes, and the result. NUTS takes PyMC's `options`."""
    check_choice("sampler for votes without labels", sampler, ("auto", "nuts"))
    check_count("draws", draws, 2)
    for name in options:
        allowed = ("draws", "tune", "chains") if sampler == "nuts" else ("draws",)
        check_choice("option for votes without labels", name, allowed)
    likeness = find_likeness(ballots)
    if (ballots.truth < 0).all():
        _check_voters(ballots, likeness)
    poll, rng = (
        Poll(ballots, vote_counts(ballots, likeness)),
        np.random.default_rng(seed),
    )
    mode, converged = find_mode(poll)
    if not converged:
        warn("The search for the voters' skills did not converge.", ConvergenceWarning)

    attrs: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "irt_ensemble_version": version("irt-ensemble"),
        "variant": PANEL_VARIANT,
        "sampler": "nuts" if sampler == "nuts" else "laplace",
        "seed": seed,
        "converge_on": '["ability"]',
        "labelled": int(((ballots.truth >= 0) & (ballots.by_item() > 0)).sum()),
    }
    groups = {}
    if sampler == "nuts":
        with panel_model(poll):
            trace = compat.pymc().sample(
                draws,
                **({"chains": 4} | options),
                initvals=mode,  # the mirror image, in which all are wrong, is far away
                init="adapt_diag",
                var_names=["accuracy"],
                random_seed=seed,
                cores=1,
                quiet=True,
                compute_convergence_checks=False,
            )
        trace = compat.to_datatree(trace)
        accuracy = trace["posterior"]["accuracy"].to_numpy()
        groups["sample_stats"] = trace["sample_stats"].dataset[["diverging", "energy"]]
    else:
        accuracy = draw_accuracy(poll, mode, draws, rng)[None]
        attrs["optimiser_converged"] = int(converged)
    if attrs["labelled"]:
        accuracy = accuracy + _error_of_agreement(poll, mode, accuracy.shape, rng)
    accuracy = accuracy.clip(1e-4, 1 - 1e-4)

    names, dims = (
        {"respondent": ballots.voters.to_numpy()},
        ("chain", "draw", "respondent"),
    )
    ability = special.logit(accuracy) + np.log(len(poll.shares) - 1)  # 0 is chance
    groups["posterior"] = xr.Dataset(
        {"ability": (dims, ability), "accuracy": (dims, accuracy)}, names
    )
    answered, counts_as = ballots.by_voter(), poll.counts_as
    groups["constant_data"] = xr.Dataset(
        {"answered": ("respondent", answered), "counts_as": ("respondent", counts_as)},
        names,
    )
    panel = Panel(
        mode,
        None if ballots.free else poll.shares,
        np.array([likeness.row, likeness.col]),
        likeness.data,
    )
    return panel, xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _check_voters(ballots: Ballots, likeness: sparse.coo_array) -> None:
    """Of two who disagree, nothing but a third or a label says who is right."""
    groups = connected_components(likeness.tocsr() > 0.9)[1]
    compared = np.unique(ballots.voter[ballots.by_item()[ballots.item] > 1])
    if (n := len(set(groups[compared]))) < FEWEST_VOTERS:
        fault = f"there are {len(ballots.voters)}"
        if len(ballots.voters) >= FEWEST_VOTERS:
            fault = f"there are {n}, less copies and those who share no item"
        raise ValueError(
            f"Without labels it takes at least three voters to tell who is right, and "
            f"{fault} ({listing(ballots.voters)}). Add voters, or true labels."
        )


def _error_of_agreement(
    poll: Poll, mode: Parameters, shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Draws of what to add to each accuracy, for the mistakes that voters share.

    Labelled items show how much less often a vote is right than the model believes.
    The mean of that, and each voter's own part, are shrunk as normal means, and apply
    to the voter's other items.
    """
    ballots, table = poll.ballots, log_confusions(mode, len(poll.shares))
    belief = special.softmax(poll.evidence(table) + np.log(poll.shares), axis=1)
    truth = ballots.truth[ballots.item]
    seen = 1.0 * (truth >= 0)
    error = seen * ((ballots.label == truth) - belief[ballots.item, ballots.label])
    n_votes, n_seen = ballots.by_item(seen), ballots.by_voter(seen)
    common = ballots.by_item(error) / n_votes.clip(1)
    own = seen * (error - common[ballots.item])

    def drawn(total: Any, n: Any, variance: float, sd: float, size: Any) -> np.ndarray:
        precision = n / variance + sd**-2
        return rng.normal(total / variance / precision, precision**-0.5, size)

    # One made-up item with an error of 1/2, since a few labels may show none.
    common, n = common[n_votes > 0], np.count_nonzero(n_votes)
    between, within = common.var() + 0.25 / n, own @ own / seen.sum() + 0.25 / n
    shift = drawn(ballots.by_voter(own), n_seen, within, OWN_ERROR_SD, shape)
    shift += drawn(common.sum(), n, between, COMMON_ERROR_SD, (*shape[:2], 1))
    return shift * (1 - n_seen / ballots.by_voter().clip(1))
