"""Fit a panel, and lay out the result."""

from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr
from scipy import special

from irt_models import compat
from irt_models.exceptions import ConvergenceWarning, check_choice, check_count, warn
from irt_models.io import listing
from irt_models.model.results import FORMAT_VERSION, PANEL_VARIANT
from irt_models.panel.accuracy import (
    error_of_agreement,
    less_unseen_mistakes,
    of_members,
)
from irt_models.panel.ballots import Ballots
from irt_models.panel.copies import find_families
from irt_models.panel.counting import Panel
from irt_models.panel.families import SILENT, merged, vote_parts
from irt_models.panel.laplace import draw_accuracy, find_mode
from irt_models.panel.model import Poll, log_confusions, panel_model

FEWEST_VOTERS = 3


def fit_panel(
    ballots: Ballots,
    sampler: str,
    seed: int,
    numbered: bool = False,
    /,
    draws: int = 1_000,
    **options: Any,
) -> tuple[Panel, xr.DataTree]:
    """Return what counts new votes, and the result. NUTS takes PyMC's `options`.

    `numbered` fits `Ballots.numbered`, for labels that are too many to be classes.
    """
    check_choice("sampler for votes without labels", sampler, ("auto", "nuts"))
    check_count("draws", draws, 2)
    for name in options:
        allowed = ("draws", "tune", "chains") if sampler == "nuts" else ("draws",)
        check_choice("option for votes without labels", name, allowed)
    family, rng = find_families(ballots), np.random.default_rng(seed)
    ballots = ballots.numbered()[0] if numbered else ballots
    poll = Poll(*merged(ballots, family))
    n_labelled = int(((ballots.truth >= 0) & (poll.ballots.by_item() > 0)).sum())
    if not n_labelled:
        _check_voters(ballots, poll)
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
        "labelled": n_labelled,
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
    evidence = poll.evidence(log_confusions(mode, len(poll.shares)))
    belief = special.softmax(evidence + np.log(poll.shares), axis=1)
    accuracy = of_members(accuracy, ballots, family, belief, rng)
    heard = family != SILENT
    if n_labelled:
        accuracy += error_of_agreement(ballots, heard, belief, accuracy.shape, rng)
    accuracy = accuracy.clip(1e-4, 1 - 1e-4)

    names, dims = (
        {"respondent": ballots.voters.to_numpy()},
        ("chain", "draw", "respondent"),
    )
    ability = special.logit(accuracy) + np.log(len(poll.shares) - 1)  # 0 is chance
    groups["posterior"] = xr.Dataset(
        {"ability": (dims, ability), "accuracy": (dims, accuracy)}, names
    )
    if not n_labelled:
        true = less_unseen_mistakes(accuracy, heard, rng)
        groups["posterior"]["true_accuracy"] = dims, true
    answered, counts_as = ballots.by_voter(), vote_parts(ballots, family)
    groups["constant_data"] = xr.Dataset(
        {"answered": ("respondent", answered), "counts_as": ("respondent", counts_as)},
        names,
    )
    panel = Panel(mode, None if ballots.free else poll.shares, family)
    return panel, xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **groups})


def _check_voters(ballots: Ballots, poll: Poll) -> None:
    """Of two who disagree, nothing but a third or a label says who is right."""
    votes = poll.ballots
    is_compared = votes.by_item(poll.counts)[votes.item] > 1.5
    # Constant voters are silent only beside some who vary.
    said = votes.by_label(poll.counts).sum(axis=0).reshape(len(votes.voters), -1)
    is_compared &= said.max(axis=1)[votes.voter] < len(votes.items)
    if (n := len(np.unique(votes.voter[is_compared]))) < FEWEST_VOTERS:
        fault = f"there are {len(ballots.voters)}"
        if len(ballots.voters) >= FEWEST_VOTERS:
            fault = (
                f"there are {n}, less copies, constant voters and those who share no "
                "item"
            )
        raise ValueError(
            f"Without labels it takes at least three voters to tell who is right, and "
            f"{fault} ({listing(ballots.voters)}). Add voters, or true labels."
        )
