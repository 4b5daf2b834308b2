"""The examples in a release's README and manual run on today's code."""

import re

import matplotlib.pyplot as plt
import pytest

from tests.release.conftest import RELEASES


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES[-1:], indirect=True)
@pytest.mark.filterwarnings("error::irt_models.ConvergenceWarning")
def test_released_examples_run(release, tmp_path_factory, monkeypatch):
    n_examples = 0
    for page in [release / "README.md", *sorted((release / "docs").rglob("*.md"))]:
        monkeypatch.chdir(tmp_path_factory.mktemp(page.stem))
        namespace = {"__name__": "__main__"}
        text = page.read_text("utf-8")
        for example in re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
            exec(compile(example, page.name, "exec"), namespace)
            n_examples += 1
        plt.close("all")
    assert n_examples > 10
