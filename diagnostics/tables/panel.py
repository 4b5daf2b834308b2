"""What a fit to votes without labels found."""

import numpy as np
import pandas as pd
import scipy
import xarray as xr

from diagnostics.draws import quantiles, tail_probabilities

N_DOUBTFUL = 100


def panel_leaderboard(result: xr.DataTree, prob: float) -> pd.DataFrame:
    """The columns of ``leaderboard``; the score is the estimated accuracy."""
    tails, known = tail_probabilities(prob), result["constant_data"].dataset
    posterior = result["posterior"].dataset
    draws = posterior["ability"].to_numpy().reshape(-1, posterior.sizes["respondent"])
    ranks, mean = scipy.stats.rankdata(-draws, "min", axis=1), draws.mean(axis=0)
    is_best = ranks == 1  # copies tie
    answered, counts_as = known["answered"].to_numpy(), known["counts_as"].to_numpy()
    score = posterior["accuracy"].mean(("chain", "draw")).to_numpy()
    table = pd.DataFrame({"ability": mean}, posterior.get_index("respondent"))
    table["sd"] = draws.std(axis=0)
    table["lower"], table["upper"] = quantiles(draws, tails)
    table["rank"] = scipy.stats.rankdata(-mean, "min")
    ends = np.quantile(ranks, tails, axis=0, method="inverted_cdf")
    table["rank_lower"], table["rank_upper"] = ends
    return table.assign(
        p_best=(is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0),
        score=np.where(answered > 0, score, np.nan),
        answered=answered,
        counts_as=counts_as,
        flag=np.where(answered > 0, "", "unanswered"),
    ).sort_values("rank", kind="stable")


def doubtful_items(result: xr.DataTree) -> pd.DataFrame:
    """The unlabelled items whose likeliest label is the least likely."""
    items = result["consensus"].to_dataset().to_dataframe()
    items = items[(items.pop("labelled") == 0) & (items["votes"] > 0)]
    return items.nsmallest(N_DOUBTFUL, "probability")


def panel_caveat(result: xr.DataTree) -> str:
    """What the estimates of accuracy rest on, in plain words."""
    if result["consensus"]["labelled"].all():
        return "Every item has a true label, by which the voters are judged."
    if n := result.attrs["labelled"]:
        return (
            f"Accuracy is estimated from agreement and {n:,} true label(s). Mistakes "
            "that the voters share can be seen only on those items."
        )
    return (
        "Agreement is not truth. Without labels, mistakes that the voters share cannot "
        "be seen, so the estimates of accuracy tend to be too high. Their intervals "
        "allow for a usual share of such mistakes, and there may be more. Twenty "
        "labelled items, drawn at random, begin to show them."
    )
