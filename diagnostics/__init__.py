"""Check, compare, tabulate and plot fitted item response models."""

from typing import TYPE_CHECKING

from irt_models.lazy import lazy_exports

if TYPE_CHECKING:
    from diagnostics.convergence import ConvergenceReport as ConvergenceReport
    from diagnostics.convergence import check_convergence as check_convergence
    from diagnostics.items import item_table as item_table
    from diagnostics.items import select_items as select_items
    from diagnostics.misfit import item_fit as item_fit
    from diagnostics.misfit import respondent_fit as respondent_fit
    from diagnostics.recovery import parameter_recovery as parameter_recovery
    from diagnostics.recovery import recovery_measures as recovery_measures
    from diagnostics.respondents import compare_respondents as compare_respondents
    from diagnostics.respondents import leaderboard as leaderboard

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "convergence": ["ConvergenceReport", "check_convergence"],
        "items": ["item_table", "select_items"],
        "misfit": ["item_fit", "respondent_fit"],
        "recovery": ["parameter_recovery", "recovery_measures"],
        "respondents": ["compare_respondents", "leaderboard"],
    },
)
