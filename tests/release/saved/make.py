"""Write the sample fits of the current format version, from simulated data.

    python -m tests.release.saved.make

Run it once when a format version is raised. The files of earlier versions stand for
what users have saved, so they are never written again.
"""

import json
from pathlib import Path

from diagnostics import item_table
from irt_models import fit, save
from irt_models.model.results import FORMAT_VERSION
from tests.irt_models.wider import case, log_likelihood_of_first_draw

SHORT = {"chains": 2, "draws": 20}  # small files matter here, and convergence does not


def write_fits(folder):
    """Version 3 has groups with their own spread, reversed items and fixed ones."""
    expected, fixed = {}, None
    for name, title in (("dif", "groups"), ("all parts", "anchors")):
        data, model = case(name, 9, 6)
        model["variant"] = "2pl"
        result = fit(data.responses, seed=0, fixed=fixed, **model, **SHORT)
        save(result, folder / f"{title}.nc")
        expected[title] = log_likelihood_of_first_draw(result)
        fixed = item_table(result, check_fit=False)[1::2]
        fixed.loc[5, "discrimination"] = -1
    return expected


if __name__ == "__main__":
    folder = Path(__file__).parent / f"fit-version-{FORMAT_VERSION}"
    folder.mkdir()
    text = json.dumps(write_fits(folder), indent=1)
    (folder / "expected.json").write_text(text + "\n")
