"""Run every check that a fit allows, and say what was found in plain sentences."""

from dataclasses import dataclass

import pandas as pd
import xarray as xr

from diagnostics.convergence import ConvergenceReport, check_convergence
from diagnostics.predictive.checks import MAX_ITEMS, CheckTally, PredictiveCheck
from diagnostics.predictive.misfit import MisfitTally
from diagnostics.predictive.replicates import (
    N_REPLICATES,
    can_replicate,
    count_draws,
    posterior_setting,
)
from diagnostics.tables.items import describe_items, with_item_fit
from diagnostics.tables.leads import Board, all_standings, boards_of
from irt_models.interface import Fitted
from irt_models.io import listing

PROB = 0.9
MAX_BOARDS = 8  # the dimensions that get a leaderboard


@dataclass(frozen=True, eq=False)
class Findings:
    """The tables of a report. The last two are None without draws of the items."""

    fit: Fitted
    convergence: ConvergenceReport
    boards: list[Board]
    items: pd.DataFrame
    check: PredictiveCheck | None
    respondent_fit: pd.DataFrame | None


def examine(result: xr.DataTree) -> Findings:
    """Compute all that a report shows."""
    fit = Fitted(result)
    boards = [b for own in all_standings(fit, MAX_BOARDS) for b in boards_of(own)]
    always, items = (fit, check_convergence(result), boards), describe_items(fit)
    if not can_replicate(fit):
        return Findings(*always, items, None, None)
    # One pass over the draws gives what the three checks give by default.
    layout, draws = posterior_setting(fit, N_REPLICATES)
    misfit = MisfitTally(layout, 0, "item", "respondent")
    overall = CheckTally("posterior", layout, MAX_ITEMS, 0)
    count_draws(layout, draws, misfit, overall)
    items = with_item_fit(items, misfit.table("item"))
    return Findings(*always, items, overall.check(), misfit.table("respondent"))


def summarise(found: Findings, of_structure: list[str]) -> list[str]:
    """The sentences that open a report."""
    sentences = [_data(found.fit), *_cautions(found), *of_structure]
    for board in found.boards:
        sentences += board.sentences
    sentences.append(_flagged_items(found))
    if found.check is not None:
        sentences.append(_misfit(found.check))
    if found.respondent_fit is not None and (n := found.respondent_fit["misfit"].sum()):
        sentences.append(
            f"{_count(n, 'respondent')} answered more erratically than the model "
            f"expects."
        )
    return sentences


def _count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def _data(fit: Fitted) -> str:
    cells, variant = fit.cells, fit.problem.variant
    (n, m), answers = cells.shape, len(cells.response)
    mean = cells.response.mean()
    level = f"with a mean of {mean:{variant.family.score_format}}"
    if cells.key_is_found:
        level = "each an option chosen"
    elif cells.trials is not None:
        trials = cells.trials.sum()
        level = f"of {trials:,.0f} trials in all, {mean * answers / trials:.1%} right"
    elif cells.levels is not None:
        first, *rest = cells.levels
        level += f" on a scale from 0 (“{first}”) to {len(rest)} (“{rest[-1]}”)"
    gaps = f"; {n * m - answers:,} cells were not answered" if answers < n * m else ""
    return (
        f"The {variant.name} model was fitted to {_count(n, 'respondent')} and "
        f"{_count(m, 'item')}: {_count(answers, 'response')}, {level}{gaps}."
    )


def _cautions(found: Findings) -> list[str]:
    fit, edited = found.fit, found.fit.edited_priors
    turned = fit.problem.reversed_items
    how = "" if fit.has_loadings else ", with a negative discrimination"
    cautions = {
        "Until the fit converges, every figure below may be wrong.": (
            found.convergence.status == "failed"
        ),
        f"{fit.links.reason} Nothing here compares respondents or items of different "
        "subsets; common items would link them.": fit.links.several,
        f"Reversed{how}: item {listing(turned, 30)}. Scores count their answers turned "
        "round.": len(turned),
        "No key was given. Ability points towards the more popular options. There "
        "are no scores, and the model checks count who chose each item's top "
        "option.": fit.cells.key_is_found,
        "The item parameters were not checked for convergence, so the item tables and "
        "model checks may be rough.": "difficulty" in found.convergence.unchecked,
        "Sampling was interrupted; these are the draws made until then.": (
            fit.result.attrs["interrupted"]
        ),
        f"The PyMC model was edited, so the priors of {listing(edited, 9)} may not "
        "be those that it was built with; only the model itself holds them.": edited,
        "The likelihood was edited in the PyMC model, so all that depends on it is "
        "left out.": fit.edited_likelihood,
        "Some responses were exactly 0 or 1, so the model read them all squeezed "
        "slightly inwards. The scores shown are those that were given.": (
            fit.problem.squeezed
        ),
    }
    return [sentence for sentence, applies in cautions.items() if applies]


def _flagged_items(found: Findings) -> str:
    words = found.fit.problem.variant.family.words
    phrases = {
        "all-wrong": words.all_wrong,
        "all-right": words.all_right,
        "constant": "with the same score for everyone",
        "reversed": words.backward,
        "misfit": "off the fitted curve (up to one in twenty can be by chance)",
        "unanswered": "never answered",
    }
    flags = found.items["flag"]
    counts = {text: flags.str.contains(f).sum() for f, text in phrases.items()}
    parts = [f"{count:,} {text}" for text, count in counts.items() if count]
    if not parts:
        return "No item is flagged as reversed, misfitting, or the same for everyone."
    return f"Items worth a look: {'; '.join(parts)}."


def _misfit(check: PredictiveCheck) -> str:
    failed = check.summary.index[check.summary["misfit"]]
    if failed.empty:
        return "Data simulated from the fit resemble the real data in every check made."
    sentence = f"The model does not reproduce these features: {', '.join(failed)}."
    return " ".join([sentence, *check.advice[:1]])
