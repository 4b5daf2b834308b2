"""Sphinx's settings; `make docs` builds the site.

The source folder is the repository's root, so that a relative link to a notebook or a
benchmark's table is the same in the site and on the repository's pages.
"""

import importlib
import tomllib
from pathlib import Path

from sphinx.util.logging import getLogger

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ("irt_models", "diagnostics", "ensemble")

project = "irt-ensemble"
pyproject = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
release = pyproject["project"]["version"]

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
]
root_doc = "docs/index"
include_patterns = [
    "docs/**",
    "notebooks/*.ipynb",
    "benchmarks/*/results/*.md",
    "CHANGELOG.md",
]
exclude_patterns = [".*", "**/.*", "build", "runs", "docs/_site"]

myst_heading_anchors = 4
suppress_warnings = ["myst.header"]  # Some benchmarks' tables have no title.
nb_execution_mode = "off"  # The tests run the notebooks and the examples.

templates_path = [str(ROOT / "docs/_site/templates")]
autosummary_ignore_module_all = False
autosummary_imported_members = True
autodoc_typehints = "none"  # The docstrings give types, with shapes.
autodoc_member_order = "bysource"
default_role = "py:obj"
napoleon_google_docstring = False
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False  # It would link the word "shape" to Cells.shape.
napoleon_use_rtype = False
strip_signature_backslash = True  # Keeps the underscore of names like classes_.
python_maximum_signature_line_length = 80

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["_site/static"]
html_css_files = ["site.css"]
html_extra_path = ["_site/root"]


def skip_foreign_members(app, what, name, member, skip, options):
    """Leave out what a class inherits from scikit-learn, PyMC or Python."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return None if module.startswith(PACKAGES) else True


def keep_tables_out_of_the_menu(app, doctree):
    """A benchmark's full tables are reached from the page that gives their method."""
    if app.env.docname.startswith("benchmarks/"):
        app.env.metadata[app.env.docname]["orphan"] = True


def check_the_reference(app, env):
    """Autosummary says nothing when it passes over a name."""
    for package in PACKAGES:
        for name in importlib.import_module(package).__all__:
            if f"{package}.{name}" not in env.domains["py"].objects:
                getLogger(__name__).warning("The reference lacks %s.%s", package, name)


def setup(app):
    app.connect("env-check-consistency", check_the_reference)
    app.connect("doctree-read", keep_tables_out_of_the_menu)
    app.connect("autodoc-skip-member", skip_foreign_members)
