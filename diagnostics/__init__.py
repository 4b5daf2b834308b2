"""Check, compare, tabulate and plot fitted item response models."""

from typing import TYPE_CHECKING

from irt_models.lazy import lazy_exports

if TYPE_CHECKING:
    from diagnostics.comparison import compare_variants as compare_variants
    from diagnostics.convergence import ConvergenceReport as ConvergenceReport
    from diagnostics.convergence import check_convergence as check_convergence
    from diagnostics.loo import pointwise_loo as pointwise_loo
    from diagnostics.plots.chains import plot_ranks as plot_ranks
    from diagnostics.plots.chains import plot_traces as plot_traces
    from diagnostics.plots.checks import plot_predictive as plot_predictive
    from diagnostics.plots.ensemble import plot_pruning_curve as plot_pruning_curve
    from diagnostics.plots.ensemble import plot_weights as plot_weights
    from diagnostics.plots.features import plot_difficulty_map as plot_difficulty_map
    from diagnostics.plots.items import plot_category_curves as plot_category_curves
    from diagnostics.plots.items import plot_information as plot_information
    from diagnostics.plots.items import plot_item_curves as plot_item_curves
    from diagnostics.plots.respondents import plot_abilities as plot_abilities
    from diagnostics.plots.respondents import (
        plot_person_item_map as plot_person_item_map,
    )
    from diagnostics.plots.respondents import plot_responses as plot_responses
    from diagnostics.plots.scores import plot_score_path as plot_score_path
    from diagnostics.plots.structure import plot_correlations as plot_correlations
    from diagnostics.plots.structure import plot_dif as plot_dif
    from diagnostics.plots.structure import plot_effects as plot_effects
    from diagnostics.predictive.checks import PredictiveCheck as PredictiveCheck
    from diagnostics.predictive.checks import (
        posterior_predictive_check as posterior_predictive_check,
    )
    from diagnostics.predictive.checks import (
        prior_predictive_check as prior_predictive_check,
    )
    from diagnostics.predictive.misfit import item_fit as item_fit
    from diagnostics.predictive.misfit import respondent_fit as respondent_fit
    from diagnostics.recovery import parameter_recovery as parameter_recovery
    from diagnostics.recovery import recovery_measures as recovery_measures
    from diagnostics.report.page import write_report as write_report
    from diagnostics.tables.items import item_table as item_table
    from diagnostics.tables.items import select_items as select_items
    from diagnostics.tables.respondents import (
        compare_respondents as compare_respondents,
    )
    from diagnostics.tables.respondents import leaderboard as leaderboard
    from diagnostics.tables.scores import predict_scores as predict_scores
    from diagnostics.tables.structure import dif_table as dif_table
    from diagnostics.tables.structure import effect_table as effect_table

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "comparison": ["compare_variants"],
        "loo": ["pointwise_loo"],
        "convergence": ["ConvergenceReport", "check_convergence"],
        "tables.items": ["item_table", "select_items"],
        "predictive.misfit": ["item_fit", "respondent_fit"],
        "plots.chains": ["plot_ranks", "plot_traces"],
        "plots.checks": ["plot_predictive"],
        "plots.ensemble": ["plot_pruning_curve", "plot_weights"],
        "plots.features": ["plot_difficulty_map"],
        "plots.items": ["plot_category_curves", "plot_information", "plot_item_curves"],
        "plots.respondents": [
            "plot_abilities",
            "plot_person_item_map",
            "plot_responses",
        ],
        "plots.structure": ["plot_correlations", "plot_dif", "plot_effects"],
        "plots.scores": ["plot_score_path"],
        "predictive.checks": [
            "PredictiveCheck",
            "posterior_predictive_check",
            "prior_predictive_check",
        ],
        "recovery": ["parameter_recovery", "recovery_measures"],
        "report.page": ["write_report"],
        "tables.respondents": ["compare_respondents", "leaderboard"],
        "tables.scores": ["predict_scores"],
        "tables.structure": ["dif_table", "effect_table"],
    },
)
