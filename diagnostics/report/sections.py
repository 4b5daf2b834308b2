"""What each section of a report shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.plots.chains import SHOWN, draw_ranks, draw_traces, worst_mixing
from diagnostics.plots.checks import plot_predictive
from diagnostics.plots.ensemble import Weights, plot_pruning_curve, plot_weights
from diagnostics.plots.items import (
    plot_category_curves,
    plot_information,
    plot_item_curves,
)
from diagnostics.plots.respondents import (
    draw_board,
    plot_person_item_map,
    plot_responses,
)
from diagnostics.report.blocks import Block, picture, tables
from diagnostics.report.findings import MAX_BOARDS, Findings
from diagnostics.tables.leads import Board
from diagnostics.tables.options import option_table
from diagnostics.tables.precision import reliability
from diagnostics.tables.standings import CLEAR_LEAD
from irt_models.interface import Fitted, Problem

N_COMPARED = 8
_FLAG_MEANINGS = {
    "reversed": "abler respondents do worse: check the label or the answer key",
    "miskeyed": "those who chose another option do better than those who chose the key",
    "misfit": "the answers depart from the fitted curve (p < 0.05)",
    "all-wrong": "nobody solved it: very hard, or mislabelled",
    "all-right": "everybody solved it",
    "constant": "everyone has the same score, so it has no estimates",
    "uninformative": "it hardly tells these respondents apart",
    "unanswered": "nobody answered it; its estimates are the prior",
    "unlinked": "it is not on the scale of the largest subset",
}
_OF_LEVELS = {
    "reversed": "abler respondents answer lower: check whether it is keyed in reverse",
    "all-wrong": "everybody gave the lowest level",
    "all-right": "everybody gave the highest level",
}


def ensemble_section(weights: Weights | None, pruning: Any) -> list[Block]:
    """The vote weights and the pruning curve, where they were given."""
    blocks: list[Block] = []
    if weights is not None:
        blocks.append(
            picture(plot_weights(weights), "Each member's share of the vote.")
        )
    if pruning is not None:
        complete = isinstance(pruning, Mapping) and "accuracy" in pruning
        ax = plot_pruning_curve(**pruning) if complete else plot_pruning_curve(pruning)
        blocks.append(
            picture(ax, "Accuracy of the first members of the pruning order.")
        )
    return blocks


def fit_sections(found: Findings) -> list[tuple[str, list[Block]]]:
    """The headings and contents of the sections that every report has."""
    return [
        ("Respondents", _respondents(found)),
        ("Items", _items(found)),
        ("Model checks", _model_checks(found)),
        ("Sampling", _sampling(found)),
    ]


def _respondents(found: Findings) -> list[Block]:
    fit, result = found.fit, found.fit.result
    blocks = [block for board in found.boards for block in _ranking(board)]
    ranked = sum(len(board.rows) for board in found.boards)
    if ranked < len(fit.cells.respondents) * len({b.standings for b in found.boards}):
        blocks.append("The smallest subsets are not shown; see leaderboard(result).")
    if others := fit.dimensions[MAX_BOARDS:]:
        blocks.append(
            f"{len(others)} more dimensions are not ranked here; see "
            f"leaderboard(result, dimension={others[0]!r})."
        )
    if fit.cells.key_is_found:
        return blocks
    caption = "The sorted responses. White cells were not answered."
    return [*blocks, picture(plot_responses(result), caption)]


def _ranking(board: Board) -> list[Block]:
    own, table, where = board.standings, board.table, board.where
    caption = f"The leaderboard{where}, with 90% intervals"
    if own.fit.cells.key_is_found:
        table = table.drop(columns="score")
    else:
        caption += ". The score is the mean response"
    if own.points:
        caption += (
            " to all the items, with unanswered ones predicted. Its interval and "
            "P(best) are for further items of the same kind"
        )
        if table["score_lower"].hasnans:
            caption += ". One with no interval is the plain mean of the answers given"
    of_scores = own.fit.problem.variant.family.score_format
    patterns = dict.fromkeys(table, ".2f")
    patterns |= dict.fromkeys(["score", "score_lower", "score_upper"], of_scores)
    measure = "Scores" if own.by == "score" else "Abilities"
    return [
        *tables(table, f"{caption}.", patterns=patterns),
        picture(draw_board(own, board.rows), f"{measure}{where}, best first."),
        *_pairs(board),
    ]


def _pairs(board: Board) -> list[Block]:
    """For the first few, the probability that one beats another in each measure."""
    own, rows = board.standings, board.rows[:N_COMPARED]
    odds = {"ability": own.abler(rows)} if own.has_ability else {}
    odds |= {"points": own.points.gaps(rows)[2]} if own.points else {}
    settled = np.min([*odds.values()], axis=0) >= CLEAR_LEAD
    settled &= bool(own.points)
    odds = {name: x for name, x in odds.items() if not np.isnan(x).all()}
    if len(rows) < 2 or not odds:
        return []
    texts = np.full(settled.shape, "", object)
    for at in zip(*np.nonzero(~np.eye(len(rows), dtype=bool)), strict=True):
        texts[at] = " / ".join(f"{x[at]:.2f}" for x in odds.values()) + " ✓" * int(
            settled[at]
        )
    names = [
        f"#{k + 1} {name}" for k, name in enumerate(board.table.index[:N_COMPARED])
    ]
    columns = [f"#{k + 1}" for k in range(len(rows))]
    return tables(
        pd.DataFrame(texts, pd.Index(names, name="respondent"), columns),
        f"The probability that the row beats the column{board.where}, in "
        f"{' / in '.join(odds)}. A tick marks a settled lead: {CLEAR_LEAD} or more"
        f"{' in both' * (len(odds) > 1)}.",
    )


def _items(found: Findings) -> list[Block]:
    result, items = found.fit.result, found.items
    ordered = found.fit.problem.variant.family.levels(found.fit.problem.constants)
    # Short headings keep the flags in sight.
    items = items.rename(columns=lambda name: name.replace("threshold_", "cut "))
    items = items.drop(columns=items.filter(regex="^loading_").columns)
    if is_unkeyed := found.fit.cells.key_is_found:
        items = items.dropna(axis=1, how="all").assign(information=items["information"])
    if items["answered"].nunique() == 1:
        items = items.drop(columns="answered")
    flags = pd.DataFrame(
        {
            "items": [items["flag"].str.contains(f).sum() for f in _FLAG_MEANINGS],
            "meaning": (_FLAG_MEANINGS | (_OF_LEVELS if ordered else {})).values(),
        },
        index=pd.Index(_FLAG_MEANINGS, name="flag"),
    )
    edited = found.fit.edited_likelihood
    items = items.sort_values("information", ascending=False, kind="stable")
    order = "" if edited else ", the most informative first"
    if "subset" in items:
        items, order = items.sort_values("subset", kind="stable"), f" by subset{order}"
    suspects = items[items["flag"].str.contains("reversed|misfit")]
    blocks = [
        *tables(flags[flags["items"] > 0], "Flags. An item may carry several."),
        *tables(
            suspects if is_unkeyed else suspects.sort_values("rest_correlation"),
            "Reversed or misfitting items, the most suspect first.",
        ),
        *tables(items, f"The items{order}."),
        *_options(found),
    ]
    if edited:
        return [
            *blocks,
            "Curves and information need the likelihood, which was edited.",
        ]
    if not is_unkeyed:
        caption = (
            "Curves of items from easy to hard. Points are the mean responses of "
            "groups of respondents."
        )
        blocks.append(picture(plot_item_curves(result), caption))
    if ordered or found.fit.problem.variant.family.reads_options:
        each = "level" if ordered else "option"
        caption = f"The chance of each {each}, for some items."
        blocks.append(picture(plot_category_curves(result), caption))
    return [
        *blocks,
        *(
            picture(
                plot_person_item_map(result, dimension=b.standings.dimension),
                f"Respondents and items{b.where} on one scale.",
            )
            for b in found.boards
            if b.subset in (None, 1)
            and b.standings.has_ability
            and not (found.fit.has_loadings or is_unkeyed)
        ),
        picture(
            plot_information(result),
            "Abilities are measured best where the information is high.",
        ),
        *(_reliability(result) if found.fit.has_draws("ability") else ()),
    ]


def _reliability(result: xr.DataTree) -> list[Block]:
    caption = (
        "Reliability: the share of the variance between these respondents that the "
        "test captures, with its 90% interval."
    )
    return tables(reliability(result).dropna(), caption)


def _options(found: Findings) -> list[Block]:
    """The options of the items whose key is in doubt, and all that were fitted."""
    doubted = found.items.index[found.items["flag"].str.contains("miskeyed")]
    result, caption = found.fit.result, "The options of items that may be miskeyed."
    fitted = []
    if found.fit.problem.variant.family.reads_options:
        every = option_table(result).reset_index("option")
        every["keyed"] = every["keyed"].map({True: "key", False: ""})
        if found.fit.cells.key_is_found:
            del every["keyed"]
        every = every.loc[:, ~every.columns.str.startswith("intercept_")]
        fitted = tables(
            every, "The options. The greater a slope, the abler its choosers."
        )
    if doubted.empty or (found.fit.edited_likelihood and fitted):
        return fitted
    options = option_table(result).loc[doubted].reset_index("option")
    curves = plot_category_curves(result, doubted[:6])
    return [
        *tables(options[["option", "share", "chosen", "ability", "flag"]], caption),
        picture(curves, "Who chose each option, in groups of like ability."),
        *fitted,
    ]


def _model_checks(found: Findings) -> list[Block]:
    if found.fit.edited_likelihood:
        return [
            "Predictive checks need the likelihood, which was edited in the PyMC "
            "model; use pm.sample_posterior_predictive on that model."
        ]
    if found.check is None or found.respondent_fit is None:
        return [
            "Predictive checks need draws of the item parameters, and this fit has too "
            "few or none."
        ]
    erratic = found.respondent_fit.query("misfit").drop(columns="misfit")
    return [
        picture(
            plot_predictive(found.check),
            "The data against data that the fitted model generates.",
        ),
        *tables(
            found.check.summary,
            "Posterior predictive checks. A small p-value means that the model does "
            "not reproduce that feature of the data.",
        ),
        *found.check.advice,
        *tables(
            found.check.pairs.head(5).set_index("item_1"),
            "The pairs of items that go together most beyond what ability explains. "
            "Among many pairs some will by chance: the row “strongest pair” above "
            "allows for that.",
        ),
        *tables(
            pd.DataFrame(found.check.item_columns),
            "The mean excess of pairs of items that share a column's value, and of the "
            "other pairs. A small p-value means that the column explains some of it.",
        ),
        *tables(
            erratic.sort_values("infit", ascending=False),
            "Respondents whose answers are more erratic than the model expects.",
        ),
    ]


def _sampling(found: Findings) -> list[Block]:
    blocks: list[Block] = []
    table, result = found.convergence.table, found.fit.result
    if table.empty:
        blocks.append("Point estimates have no chains, so there are no traces to show.")
    else:
        worst = _worst_mixing(table, found.fit.problem)
        blocks += [
            *tables(found.convergence.summary(), "The worst value of each statistic."),
            picture(
                draw_traces(result, worst),
                "Traces of the parameters that mix worst, a colour for each chain.",
            ),
            picture(
                draw_ranks(result, worst),
                "Rank plots of the same parameters. Flat histograms mean that the "
                "chains agree.",
            ),
        ]
    return [*blocks, *_settings(found.fit)]


def _worst_mixing(table: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Three abilities, three difficulties, and in a hierarchy three of all the rest."""
    usual = table["variable"].isin(SHOWN.values())
    if problem.is_hierarchical:
        kinds = table.assign(variable=table["variable"].where(usual, ""))
        return table.loc[worst_mixing(kinds, 3).index]
    return worst_mixing(table[usual] if usual.any() else table, 3)


def _settings(fit: Fitted) -> list[Block]:
    result, problem = fit.result, fit.problem
    settings = {name: result.attrs[name] for name in ("variant", "sampler", "seed")}
    if "posterior" in result.children:
        chains, draws = (result["posterior"].sizes[dim] for dim in ("chain", "draw"))
        settings["draws kept"] = f"{chains} chains of {draws:,}"
    if problem.structure:
        settings["structure"] = repr(problem.structure)
    edited = dict.fromkeys(fit.edited_priors, "not known: the PyMC model was edited")
    settings |= {f"prior of {n}": x for n, x in (problem.prior_texts | edited).items()}
    frame = pd.Series(settings, dtype=str).rename_axis("setting").to_frame("value")
    return tables(frame, "How the fit was made.", first=len(frame))
