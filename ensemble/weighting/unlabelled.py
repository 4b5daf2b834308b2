"""Weigh voters by their agreement, and by whatever labels there are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from ensemble.votes.ballots import as_votes
from ensemble.votes.metric import Metric
from ensemble.weighting.learning import learn
from ensemble.weighting.merit import tells_apart
from ensemble.weighting.settings import Settings
from ensemble.weighting.weighing import Weighing
from ensemble.weighting.weights import ability_draws, interval_tails, vote_weights
from irt_models.interface import MOST_PANEL_CLASSES, Ballots, fit_panel, true_accuracy

# With fewer labels than parts, none can be held out from a weighing of them alone.
FEWEST_LABELS = 10
# Nor does that say much of voters who answered a smaller share of them than this.
LEAST_FILLED = 0.25
PROB = 0.9


def weigh_panel(
    ballots: Ballots, settings: Settings, seed: int, free: bool
) -> Weighing:
    """Fit the latent-label model; `free` says that the answers are no classes.

    Agreement misleads where voters err together. So the labelled items are also weighed
    alone, and the two votes are mixed as their held-out probabilities deserve.
    """
    is_numbered = free or len(ballots.classes) > MOST_PANEL_CLASSES
    counted = ballots.numbered()[0] if is_numbered else ballots
    options = settings.fit_options or {}
    panel, result = fit_panel(ballots, settings.sampler, seed, is_numbered, **options)

    labelled, held_out = None, None
    counts_as = result["constant_data"]["counts_as"].to_numpy()
    seen = (ballots.truth[ballots.item] >= 0) & (counts_as[ballots.voter] > 0)
    items, voters = np.unique(ballots.item[seen]), np.unique(ballots.voter[seen])
    is_filled = seen.sum() >= LEAST_FILLED * len(items) * len(voters)
    if len(items) >= FEWEST_LABELS and is_filled:
        votes = as_votes(counted, items, voters)
        labelled, held_out = learn(
            votes, settings, Metric(), None, seed, tries_stack=True
        )
        labelled = replace(labelled, weights=labelled.weights * counts_as[voters])
    if len(items):
        panel = panel.calibrated(counted, held_out)

    lower, upper = np.quantile(true_accuracy(result), interval_tails(PROB), axis=(0, 1))
    mean = result["posterior"]["accuracy"].to_numpy().mean(axis=(0, 1))
    accuracy = {"accuracy": mean, "lower": lower, "upper": upper}
    has_voted = pd.Series(ballots.by_voter() > 0, ballots.voters)
    weighing = Weighing(
        pd.Series(vote_weights(result).to_numpy(), ballots.voters, name="weight"),
        None if free else ballots.classes,
        result=result,
        temperature=1.0,
        distinguishable=tells_apart(ability_draws(result)[0]),
        accuracy=pd.DataFrame(accuracy, ballots.voters).where(has_voted, axis=0),
        _panel=panel,
        _labelled=labelled,
    )
    found = weighing._consensus(replace(ballots, truth=np.full_like(ballots.truth, -1)))
    columns = {
        "label": found["label"].map(str).where(ballots.by_item() > 0, ""),
        "probability": found["probability"],
        "votes": ballots.by_item(),
        "labelled": (ballots.truth >= 0).astype(np.int8),
    }
    result["consensus"] = xr.Dataset(
        {name: ("item", np.asarray(column)) for name, column in columns.items()},
        {"item": ballots.items.to_numpy()},
    )
    return weighing
