"""The latent-label model against brute force, PyMC and NUTS."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from diagnostics import check_convergence
from irt_models.panel import laplace
from irt_models.panel.ballots import Ballots
from irt_models.panel.copies import find_families
from irt_models.panel.families import merged, vote_parts
from irt_models.panel.fitting import fit_panel
from irt_models.panel.model import PRIOR_SD, Poll, panel_model


def simulated(accuracies, n_items, n_classes, filled=1.0, n_labels=0, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=n_items)
    item, voter = np.nonzero(rng.random((n_items, len(accuracies))) < filled)
    wrong = rng.random(len(item)) > np.take(accuracies, voter)
    label = (truth[item] + wrong * rng.integers(1, n_classes, len(item))) % n_classes
    names = pd.RangeIndex(n_items), pd.RangeIndex(len(accuracies))
    truth[n_labels:] = -1
    return Ballots(item, voter, label, *names, np.arange(n_classes), truth)


@pytest.mark.slow
@pytest.mark.other_stack
def test_pymc_and_numpy_give_the_density_of_a_plain_loop():
    ballots = simulated([0.6, 0.7, 0.8, 0.9], 12, 3, filled=0.8, n_labels=3)
    rng = np.random.default_rng(1)
    poll = Poll(ballots, rng.uniform(0.2, 1, len(ballots.item)))
    point = {name: rng.normal(size=shape) for name, shape in poll.shapes.items()}

    def chance(j, label, z):
        logits = point["bias"][j] + point["confusion"][j, :, z]
        logits[z] += 1 + np.log(2) + point["common_skill"] + point["own_skill"][j]
        return np.exp(logits[label]) / np.exp(logits).sum()

    expected = 0.0
    for i, truth in enumerate(ballots.truth):
        terms = poll.shares * [truth in (-1, z) for z in range(3)]
        for k in np.flatnonzero(ballots.item == i):
            said = ballots.voter[k], ballots.label[k]
            terms *= [chance(*said, z) ** poll.counts[k] for z in range(3)]
        expected += np.log(terms.sum())
    prior, constant = (
        sum(stats.norm.logpdf(k * x, 0, PRIOR_SD[n]).sum() for n, x in point.items())
        for k in (1, 0)
    )
    model = panel_model(poll)
    value, slopes = laplace.log_posterior(poll, point)
    assert model.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(
        expected + prior
    )
    assert value + constant == pytest.approx(expected + prior)
    flat = np.concatenate([np.ravel(slope) for slope in slopes.values()])
    assert model.compile_dlogp(mode="FAST_COMPILE")(point) == pytest.approx(flat)


@pytest.mark.slow
@pytest.mark.other_stack
@pytest.mark.parametrize(
    "ballots",
    [
        simulated([0.65, 0.7, 0.75, 0.85], 400, 2),
        simulated(np.linspace(0.45, 0.9, 12), 200, 3, filled=0.4),
    ],
    ids=["few voters", "sparse"],
)
def test_the_approximation_agrees_with_nuts(ballots):
    exact = fit_panel(ballots, "nuts", 0, draws=600, tune=300, chains=2)[1]
    assert check_convergence(exact).table["rhat"].max() < 1.03
    results = fit_panel(ballots, "auto", 0)[1], exact
    ours, theirs = (r["posterior"]["ability"].to_numpy() for r in results)
    sd = theirs.std(axis=(0, 1))
    shift = (ours.mean(axis=(0, 1)) - theirs.mean(axis=(0, 1))) / sd
    # Monte Carlo error alone is about 0.05 in the shift and 4% in the ratio.
    assert np.abs(shift).max() < 0.4
    assert ours.std(axis=(0, 1)) / sd == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("most_coupled", [0, 3_000])
def test_intervals_cover_the_accuracy_of_a_crowd(monkeypatch, most_coupled):
    monkeypatch.setattr(laplace, "MOST_COUPLED", most_coupled)
    truth = np.random.default_rng(0).uniform(0.5, 0.92, 200)
    result = fit_panel(simulated(truth, 3_000, 3, filled=0.035), "auto", 0)[1]
    lower, upper = np.quantile(result["posterior"]["accuracy"][0], [0.05, 0.95], axis=0)
    assert np.mean((lower < truth) & (truth < upper)) == pytest.approx(0.9, abs=0.065)


@pytest.mark.parametrize(
    "accuracies",
    [
        [0.97, 0.97, 0.6, 0.6, 0.65],
        [0.995] * 8,
        [1, 0.95, 0.95, 0.95, 0.7, 0.7, 0.7],
        [0.95] * 8 + [0.8, 0.8, 0.5],
    ],
)
def test_voters_who_agree_because_they_are_good_are_no_copies(accuracies):
    assert len(set(find_families(simulated(accuracies, 3_000, 2)))) == len(accuracies)


def test_a_sparse_crowd_has_no_families():
    ballots = simulated(np.linspace(0.5, 0.98, 150), 1_000, 2, filled=0.15)
    assert find_families(ballots).tolist() == list(range(150))


def test_a_vote_is_shared_only_with_the_copies_that_are_there():
    plain = simulated([0.7] * 4, 300, 2)
    own = np.flatnonzero((plain.voter == 0) & (plain.item < 150))
    again = np.r_[: len(plain.item), own, 1, 2]  # and two voters vote twice
    ballots = replace(
        plain,
        item=plain.item[again],
        voter=np.r_[plain.voter, [4] * 150, 1, 2],
        label=np.r_[plain.label[again[:-1]], 1 - plain.label[2]],
        voters=pd.RangeIndex(5),
    )
    family = find_families(ballots)
    assert family.tolist() == [0, 1, 2, 3, 0]
    assert vote_parts(ballots, family).tolist() == [0.75, 1, 1, 1, 0.5]
    votes, counts = merged(ballots, family)
    expected = plain.by_label(np.ones(1_200)).toarray()
    expected[0, 4:6] = 0.5
    assert votes.by_label(counts).toarray() == pytest.approx(expected)
