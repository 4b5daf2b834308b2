"""Mark, by rule, the tests that are run again with other versions of the libraries."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent

# `other_stack`: a test that names one of these in its code, its parameters, or what the
# tests of its file share, such as the imports.
STACK_WORDS = re.compile(
    r"(?<![a-z0-9])(pymc|arviz|nutpie|pytensor|nuts|random.walk|bfmi|build_model"
    r"|sample_model|estimator_checks|routing)(?![a-z0-9])"
)
# And these, since that stack also has a later scikit-learn.
SAVED_ENSEMBLES = ("tests/ensemble/storage", "tests/release/test_saved.py")
# `floors`: the tests in these places that are not slow.
FLOORS = (
    "tests/irt_models/io",
    "tests/irt_models/data",
    "tests/irt_models/test_storage.py",
    "tests/irt_models/test_arviz.py",
    # Between them, these three fit with every engine.
    "tests/irt_models/test_fitting.py",
    "tests/irt_models/engines/test_agreement.py",
    "tests/irt_models/engines/test_em.py",
    "tests/diagnostics/plots",
    "tests/diagnostics/report",
    "tests/ensemble/data",
    "tests/ensemble/test_scikit_learn.py",
    "tests/irt_cli/test_commands.py",
    *SAVED_ENSEMBLES,
)


@cache
def code_by_test(path):
    """The code of each test function in a file, and under None all the rest."""
    code = {None: ""}
    for node in ast.parse(path.read_text("utf-8")).body:
        name = getattr(node, "name", "")
        key = name if name.startswith("test_") else None
        code[key] = code.get(key, "") + ast.unparse(node) + "\n"
    return code


def code_in(page):
    """The examples of a page of the manual, or the whole of a notebook."""
    text = page.read_text("utf-8")
    if page.suffix == ".md":
        return "".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
    return text


def code_of(item):
    if isinstance(item, pytest.DoctestItem):
        return "".join(example.source for example in item.dtest.examples)
    code = code_by_test(item.path)
    given = item.callspec.params.values() if hasattr(item, "callspec") else ()
    pages = [x for x in given if isinstance(x, Path) and x.suffix in (".md", ".ipynb")]
    own = code.get(item.originalname, "")
    return "\n".join([item.name, code[None], own, *map(code_in, pages)])


def is_in(places, item):
    return any(item.path.is_relative_to(ROOT / place) for place in places)


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(config, items):
    if not re.search("other_stack|floors", config.option.markexpr):
        return
    if gone := [place for place in FLOORS if not (ROOT / place).exists()]:
        raise pytest.UsageError(f"conftest.py names {gone}, which moved or went.")
    for item in items:
        if is_in(SAVED_ENSEMBLES, item) or STACK_WORDS.search(code_of(item)):
            item.add_marker("other_stack")
        if is_in(FLOORS, item) and not item.get_closest_marker("slow"):
            item.add_marker("floors")
