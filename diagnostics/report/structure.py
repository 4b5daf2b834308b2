"""The sections of a report on a structure, each with a sentence for the opening."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from diagnostics.draws import tail_probabilities
from diagnostics.plots.factors import plot_loadings
from diagnostics.plots.items import plot_item_curves
from diagnostics.plots.structure import plot_correlations, plot_dif, plot_effects
from diagnostics.report.blocks import Block, picture, tables
from diagnostics.report.findings import MAX_BOARDS, PROB
from diagnostics.tables.factors import loadings
from diagnostics.tables.structure import (
    correlation_table,
    dif_table,
    effect_table,
    group_table,
    has_covariates,
    most_notable_first,
    summarise_draws,
    summary_table,
)
from irt_models.interface import Fitted
from irt_models.io import listing

N_OPEN_ROWS = 15


class Part(NamedTuple):
    heading: str
    sentence: str
    blocks: list[Block]


def structure_sections(fit: Fitted) -> list[Part]:
    """A section for each part of the structure that the fit has."""
    design = fit.problem.design
    writers: dict[Callable[[Fitted], Part], object] = {
        _dimensions: design.structure.dimensions,
        _factors: fit.has_loadings,
        _clusters: design.cluster,
        _groups: design.population or fit.problem.fixed,
        _nests: design.nest,
        _effects: has_covariates(fit),
        _dif: design.group,
        _population: fit.problem.pools or (fit.problem.structure and _spreads(fit)),
    }
    return [write(fit) for write, present in writers.items() if present]


def _dimensions(fit: Fitted) -> Part:
    table, names = correlation_table(fit, PROB), fit.problem.design.dimension.names
    lowest, highest = table["correlation"].agg(["min", "max"])
    strength = f"They correlate from {lowest:z.2f} to {highest:z.2f}."
    if table["correlation"].isna().all():
        strength = "No respondent answered in two, so their correlation is unknown."
    elif len(table) == 1:
        strength = f"They correlate at {lowest:z.2f} {_interval(table.iloc[0])}."
    return Part(
        "Dimensions",
        f"Each of the {len(names)} values of “{fit.problem.structure.dimensions}” has "
        f"an ability of its own. {strength}",
        [
            *tables(
                table.rename_axis(["dimension", "with"]).reset_index("with"),
                "Correlations of the abilities, free of measurement error, with 90% "
                "intervals. Near 1, one ability would do.",
                N_OPEN_ROWS,
            ),
            picture(plot_correlations(fit.result, prob=PROB), "The correlations."),
        ],
    )


def _factors(fit: Fitted) -> Part:
    table, is_rotated = loadings(fit.result), fit.problem.design.rotates
    correlation = table.attrs["correlation"]
    caption = "Standardised loadings" + ", rotated by oblimin" * is_rotated
    blocks = [
        picture(plot_loadings(fit.result), f"{caption}."),
        *tables(table.rename(columns=str), f"{caption}.", N_OPEN_ROWS),
    ]
    if is_rotated and len(correlation) > 1:
        caption = (
            "Correlations of those factors. The abilities below are their nearest "
            "uncorrelated versions, by varimax."
        )
        blocks += tables(correlation.rename(columns=str), caption)
    strongest = "; ".join(
        f"“{name}”, {listing(column.abs().nlargest(3).index)}"
        for name, column in table.iloc[:, :MAX_BOARDS].items()
    )
    return Part(
        "Factors", f"The items that load most on each factor: {strongest}.", blocks
    )


def _clusters(fit: Fitted) -> Part:
    row = summary_table(fit, ["cluster_spread"], PROB)
    cluster = fit.problem.design.cluster
    sizes = pd.Series(cluster.names[cluster.codes]).value_counts()
    return Part(
        "Clusters",
        f"Items with the same “{fit.problem.structure.clusters}” share a respondent's "
        f"luck, whose standard deviation is {row['mean'].iloc[0]:.2f} "
        f"{_interval(row.iloc[0])} on the ability scale. The intervals allow for it.",
        [
            *tables(row, "The standard deviation of the luck, with its 90% interval."),
            *tables(
                sizes.rename_axis("cluster").to_frame("items"),
                "The clusters. However many items one has, its luck counts once.",
            ),
        ],
    )


def _groups(fit: Fitted) -> Part:
    table, problem = group_table(fit.result, prob=PROB), fit.problem
    sentences, scale = [], "The first group sets the scale."
    if problem.fixed:
        scale = "The fixed items set the scale."
        sentences.append(
            f"The parameters of {problem.held.sum():,} of the {len(problem.held):,} "
            "items were given, so abilities are on their scale."
        )
    if column := problem.structure.population:
        sentences.append(f"Each “{column}” has its own mean and spread of ability.")
    if len(table) <= 2 and not (problem.design.dimension or table["mean"].hasnans):
        last = table.iloc[-1]
        whose = f"For “{last.name}”" if column else "On it"
        sentences.append(
            f"{whose} the mean is {last['mean']:z.2f} {_interval(last, 'mean_')}, and "
            f"the spread {last['spread']:.2f} {_interval(last, 'spread_')}."
        )
    caption = f"The mean and standard deviation of ability, with 90% intervals. {scale}"
    if problem.design.dimension:
        table = table.reset_index("dimension")
    return Part("Groups", " ".join(sentences), tables(table, caption, N_OPEN_ROWS))


def _nests(fit: Fitted) -> Part:
    spread, column = (
        summary_table(fit, ["nest_spread"], PROB),
        fit.problem.structure.nested_in,
    )
    effects = summarise_draws(fit, "nest_effect", tail_probabilities(PROB))
    sentence = f"Respondents with the same “{column}” share an effect on ability"
    if len(spread) == 1:
        row = spread.iloc[0]
        sentence += f", whose standard deviation is {row['mean']:.2f} {_interval(row)}"
    else:
        effects = effects.reset_index("dimension")
    return Part(
        "Nesting",
        f"{sentence}. The intervals allow for it.",
        [
            *tables(spread, "That standard deviation, with its 90% interval."),
            *tables(
                effects.sort_values("nest_effect", ascending=False),
                "What each adds to ability, beyond any covariates, with 90% intervals.",
                N_OPEN_ROWS,
            ),
        ],
    )


def _effects(fit: Fitted) -> Part:
    table = effect_table(fit.result, prob=PROB)
    against = {
        name: str(terms.baselines.get(column, ""))
        for terms in (
            fit.problem.design.item_terms,
            fit.problem.design.respondent_terms,
        )
        for name, (column, _) in zip(terms.names, terms.sources, strict=True)
    }
    table.insert(0, "against", table.index.map(against))
    signs = {
        "Harder": ("difficulty", table["lower"] > 0),
        "Easier": ("difficulty", table["upper"] < 0),
        "Abler": ("ability", table["lower"] > 0),
        "Less able": ("ability", table["upper"] < 0),
    }
    found = [
        f"{word}: {listing(terms)}."
        for word, (on, clear) in signs.items()
        if len(terms := table.index[clear & (table["on"] == on)].unique())
    ]
    sentences = ["These effects have a 90% interval that excludes zero.", *found]
    if not found:
        sentences = ["No effect has a 90% interval that excludes zero."]
    if len(unknown := table.index[table["effect"].isna()].unique()):
        sentences.append(f"Unknown, as they compare subsets: {listing(unknown)}.")
    return Part(
        "Effects",
        " ".join(sentences),
        [
            *tables(
                table,
                "Effects, with 90% intervals. A positive one makes an item harder, or "
                "a respondent abler. That of a number is per unit.",
                N_OPEN_ROWS,
            ),
            picture(plot_effects(fit.result, prob=PROB), "The effects."),
        ],
    )


def _dif(fit: Fitted) -> Part:
    heading, column = "Differences between groups", fit.problem.structure.dif
    if not fit.has_draws("dif"):
        return Part(
            heading, "", ["DIF needs draws of the items, and this fit has none."]
        )
    table = most_notable_first(dif_table(fit.result, prob=PROB)).reset_index("group")
    flagged, curves = table.index[table["flag"]].unique(), []
    if len(flagged) and not fit.edited_likelihood:
        caption = "Each group's curve, for the items that differ most."
        curves.append(picture(plot_item_curves(fit.result, flagged[:3]), caption))
    return Part(
        heading,
        f"At equal ability, these items are notably harder for one group of “{column}” "
        f"than for another: {listing(flagged, 8)}."
        if len(flagged)
        else f"No item is shown to be notably harder for one group of “{column}”.",
        [
            *tables(
                table,
                "Differential item functioning: how much harder an item is for a group "
                f"than for “{fit.problem.design.group.names[0]}”, at equal ability. A "
                "flagged difference matters, and its 90% interval excludes zero.",
                N_OPEN_ROWS,
            ),
            picture(plot_dif(fit.result, prob=PROB), "The differences."),
            *curves,
        ],
    )


def _population(fit: Fitted) -> Part:
    names = [row.name for pool in fit.problem.pools.values() for row in pool]
    caption = (
        "The means and standard deviations that were learned for the priors, with 90% "
        "intervals. Beside effects, a spread is what they leave unexplained."
    )
    table = summary_table(fit, _spreads(fit) + names, PROB)
    return Part("Population", "", tables(table, caption, N_OPEN_ROWS))


def _spreads(fit: Fitted) -> list[str]:
    return ["ability_spread"] * ("ability_spread" in fit.problem.dims)


def _interval(row: pd.Series, of: str = "") -> str:
    return f"(90% interval {row[of + 'lower']:z.2f} to {row[of + 'upper']:z.2f})"
