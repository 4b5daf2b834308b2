"""Scores in points, with intervals."""

from typing import Any

import pandas as pd
import xarray as xr

from diagnostics.draws import Seed, tail_probabilities
from irt_models.interface import predicted_scores


def predict_scores(
    result: xr.DataTree,
    responses: Any = None,
    *,
    items: Any = None,
    by: str | pd.Series | None = None,
    prob: float = 0.9,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Predict the mean response that a full run of the items would show.

    Answered cells count as they are and the rest are predicted, so someone who
    answered everything gets their own mean, with no width. A newcomer's prior is the
    fitted population. Where the fit's residuals show that items are not independent,
    the prediction uses their patterns and the interval widens. Outside the fitted
    range it leans less on the model, and more on the mean of the answers.

    Parameters
    ----------
    result : DataTree
        A fit with item draws.
    responses : optional
        Newcomers' answers, as for ``score_respondents``. By default the scores are
        those of the fitted respondents.
    items : list of names, optional
        The items to score; by default all. Answers to the others still inform.
    by : str or Series, optional
        A column of the fit's item data, or a Series by item: one score for each value.
    prob : float
        Mass of the equal-tailed intervals.
    seed : int or Generator, optional

    Returns
    -------
    DataFrame indexed by respondent, and by ``by``
        ``score``, ``lower``, ``upper``: in the units of a response, so 0.71 is 71%
        right. A cell with trials counts as its share of successes, and a reversed item
        counts turned round. ``answered``: how many of the scored items were answered.
        ``flag``: "beyond" (a chance of a quarter or more that the full score is above,
        or below, everyone fitted), "misfit" (answers that the model would rarely give),
        "unanswered" or "". A fitted respondent with nothing left to predict has none.

        Where the fitted form groups that share no item, a first column ``subset`` says
        whose items a score is over; a newcomer joins that of most of their answers.
        All but the first subset are "unlinked". A score of named ``items`` that go
        beyond the subset is NaN.

    Warns
    -----
    ConvergenceWarning
        If the fit did not pass its check.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> answers = simulate("1pno", 41, 20, seed=0).responses.to_pandas()
    >>> result = fit(answers[:40], "1pno", seed=0, progress=False)
    >>> row = predict_scores(result, answers.iloc[40, :8]).iloc[0]
    >>> int(row["answered"]), bool(row["lower"] < row["score"] < row["upper"])
    (8, True)
    """
    tails = tail_probabilities(prob)
    return predicted_scores(result, responses, tails, seed, items=items, by=by)
