"""Write the sample fits of the current format version, from simulated data.

    python -m tests.release.saved.make

Run it once when a format version is raised. The files of earlier versions stand for
what users have saved, so they are never written again.
"""

import json
from pathlib import Path

from irt_models import fit, save
from irt_models.model.results import FORMAT_VERSION
from tests.irt_models.wider import case, log_likelihood_of_first_draw

SHORT = {"chains": 2, "draws": 20}  # small files matter here, and convergence does not


def write_fits(folder):
    """Only fits with trials, levels or a structure are of version 2."""
    expected = {}
    for name in ("trials", "all parts, graded"):
        data, model = case(name, 9, 6)
        result = fit(data.responses, seed=0, **model, **SHORT)
        save(result, folder / f"{model['variant']}.nc")
        expected[model["variant"]] = log_likelihood_of_first_draw(result)
    return expected


if __name__ == "__main__":
    folder = Path(__file__).parent / f"fit-version-{FORMAT_VERSION}"
    folder.mkdir()
    text = json.dumps(write_fits(folder), indent=1)
    (folder / "expected.json").write_text(text + "\n")
