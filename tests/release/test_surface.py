"""Every released name, argument and flag is still there; more may have joined them."""

import json
from pathlib import Path

import pytest

from tests.release.surface import command_surface, python_surface

SURFACES = sorted((Path(__file__).parent / "surfaces").glob("*.json"))
each_release = pytest.mark.parametrize("path", SURFACES, ids=lambda path: path.stem)

# Each has its step in the changelog.
CHANGED = {
    "ensemble.weigh_predictions": ["the default of weight_method changed"],
    "irt_models.Priors": ["the default of guessing changed"],
    "irt_models.score_respondents": ["the default of prior changed"],
}


def broken_calls(released, current):
    """Why a call that suited the released arguments may not suit the current ones."""

    def by_name(arguments):
        return {text.split()[0]: text.split(maxsplit=2)[1:] for text in arguments}

    def positional(arguments):
        return [name for name, (kind, *_) in arguments.items() if "positional" in kind]

    old, new = by_name(released), by_name(current)
    reasons = [f"{name} is gone" for name in old.keys() - new.keys()]
    if positional(new)[: len(positional(old))] != positional(old):
        reasons.append("the order changed")
    for name, (kind, *default) in new.items():
        old_default = old.get(name, ())[1:]
        if old_default and default != old_default:
            reasons.append(f"the default of {name} changed")
        if name not in old and not default and not kind.startswith("var_"):
            reasons.append(f"{name} is new and required")
    return reasons


A, B = "a positional_or_keyword", "b positional_or_keyword = 1"


@pytest.mark.parametrize(
    "current, is_broken",
    [
        ([A, B], False),
        ([A, B, "c keyword_only = 2", "more var_keyword"], False),
        ([f"{A} = None", B], False),
        ([A], True),
        ([B, A], True),
        ([A, "b keyword_only = 1"], True),
        ([A, "b positional_or_keyword = 2"], True),
        ([A, "c positional_or_keyword = 2", B], True),
        ([A, B, "c keyword_only"], True),
    ],
)
def test_additions_pass_and_other_changes_do_not(current, is_broken):
    assert bool(broken_calls([A, B], current)) == is_broken


@each_release
def test_names_and_arguments(path):
    released, current = json.loads(path.read_text())["python"], python_surface()
    assert sorted(released.keys() - current.keys()) == []
    broken = {name: broken_calls(released[name], current[name]) for name in released}
    assert {name: reasons for name, reasons in broken.items() if reasons} == CHANGED


@each_release
def test_commands_and_flags(path):
    released, current = json.loads(path.read_text())["commands"], command_surface()
    assert sorted(released.keys() - current.keys()) == []
    for flag, old in released.items():
        new = current[flag]
        assert new["takes_value"] == old["takes_value"], flag
        assert new["required"] <= old["required"], flag
        assert not new["choices"] or set(old["choices"]) <= set(new["choices"]), flag
    commands = {flag.split()[0] for flag in released}
    added = [flag for flag in current.keys() - released if flag.split()[0] in commands]
    assert [flag for flag in added if current[flag]["required"]] == []
