"""Print pip constraints that hold each dependency at its floor in pyproject.toml."""

import re
import sys
import tomllib
from pathlib import Path

TOOLS = {"test", "lint", "docs"}

if sys.version_info[:2] != (3, 11):
    sys.exit("The floors are those of Python 3.11; try make PYTHON=python3.11")

pyproject = Path(__file__).resolve().parents[1] / "pyproject.toml"
project = tomllib.loads(pyproject.read_text("utf-8"))["project"]
requirements = project["dependencies"]
for extra, more in project["optional-dependencies"].items():
    if extra not in TOOLS:
        requirements += more

for requirement in requirements:
    found = re.fullmatch(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)[^;]*(;.*)?", requirement)
    if not found:
        sys.exit(f"{requirement!r} has no floor; write it as name>=version.")
    name, floor, marker = found.groups("")
    print(f"{name}=={floor}{marker}")
