"""Describe the public surface of whichever irt-ensemble is first on the path.

To pin a release, run this from that release's checkout:

    PYTHONPATH=. python PATH/TO/surface.py > PATH/TO/surfaces/COMMIT.json
"""

import dataclasses
import importlib
import inspect
import json

import click

PACKAGES = ("irt_models", "diagnostics", "ensemble")
# Users get these as results, and never make them.
RETURNED = ("Weighing",)


def arguments(function):
    """Each argument as "name kind", with "= default" where it has one."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        text = f"{parameter.name} {parameter.kind.name.lower()}"
        if parameter.default is not parameter.empty:
            text += f" = {parameter.default!r}"
        described.append(text)
    return described


def members(cls):
    """The methods, properties and fields that our own code gives a class."""
    found = {}
    for base in cls.__mro__[::-1]:
        if base.__module__.split(".")[0] not in PACKAGES:
            continue
        fields = dataclasses.fields(base) if dataclasses.is_dataclass(base) else ()
        for name in [*vars(base), *(field.name for field in fields)]:
            if not name.startswith("_") and not name.endswith("_request"):
                member = getattr(cls, name, None)
                found[name] = arguments(member) if inspect.isroutine(member) else []
    return found


def python_surface():
    paths = [
        f"{package}.{name}"
        for package in PACKAGES
        for name in importlib.import_module(package).__all__
    ]
    surface = {}
    for path in paths:
        module, name = path.rsplit(".", 1)
        thing = getattr(importlib.import_module(module), name)
        is_class = inspect.isclass(thing)
        is_made_by_us = name in RETURNED or (is_class and issubclass(thing, Warning))
        surface[path] = [] if is_made_by_us else arguments(thing)
        if is_class:
            surface |= {f"{path}.{key}": value for key, value in members(thing).items()}
    return surface


def command_surface():
    from irt_cli.commands import main

    surface = {}
    for name, command in {"": main, **main.commands}.items():
        positional = [p for p in command.params if isinstance(p, click.Argument)]
        for parameter in command.params:
            flags = parameter.opts + parameter.secondary_opts
            if parameter in positional:
                flags = [f"<{positional.index(parameter)}>"]
            for flag in flags:
                surface[f"{name} {flag}".strip()] = {
                    "takes_value": not getattr(parameter, "is_flag", False),
                    "required": parameter.required,
                    "choices": sorted(getattr(parameter.type, "choices", ())),
                }
    return surface


if __name__ == "__main__":
    surface = {
        "python": python_surface(),
        "commands": command_surface(),
    }
    sections = [
        f'"{title}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in section.items())
        + "\n}"
        for title, section in surface.items()
    ]
    print("{\n" + ",\n".join(sections) + "\n}")
