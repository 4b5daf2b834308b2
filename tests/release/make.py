"""Save fits with whichever irt-ensemble is first on the path.

    PYTHONPATH=RELEASE python make.py FOLDER

The fits of each release are kept in ``fits/``; ``ensembles/`` has a script of its own.
"""

import sys
import warnings
from pathlib import Path

import diagnostics
import irt_models

SHORT = {"chains": 2, "draws": 50, "tune": 50}
FITS = {
    "3pno": {"variant": "3pno", **SHORT},
    "beta": {"variant": "beta", "priors": "model-1", **SHORT},
    "em": {"variant": "bernoulli-beta", "sampler": "em", "priors": "model-3"},
}
# What 8aa6831 could not yet make or save.
LATER_ENSEMBLES = ["stacked", "calibrated", "labels", "probabilities", "answers"]
LEARNED = ["classes", "weights", "temperature", "distinguishable", "weight_method"]
LEARNED += ["calibration", "class_factors", "member_scores"]
FITTED = [f"{name}_" for name in (*LEARNED, "member_names", "dropped", "responses")]
FITTED += ["selected_", "order_", "pruning_curve_", "stack_"]


def tables(result):
    """The tables of a fit that use no random numbers."""
    found = {
        "leaderboard": diagnostics.leaderboard(result),
        "items": diagnostics.item_table(result, check_fit=False),
    }
    if "posterior" in result.children:
        found["convergence"] = diagnostics.check_convergence(result).table
        found["loo"] = diagnostics.pointwise_loo(result)
    return {
        name: table.reset_index().select_dtypes("number").astype(float)
        for name, table in found.items()
    }


def make_fits(folder):
    for name, options in FITS.items():
        responses = irt_models.simulate(options["variant"], 8, 5, missing=0.1, seed=0)
        frame = responses.responses.to_pandas().rename(index="r{}".format)
        result = irt_models.fit(frame, seed=0, progress=False, **options)
        irt_models.save(result, folder / f"{name}.nc")
        for title, table in tables(result).items():
            table.to_csv(folder / f"{name}-{title}.csv", index=False)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the chains are short on purpose
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    make_fits(Path(sys.argv[1]))
