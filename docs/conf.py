"""Sphinx's settings; `make docs` builds the site.

The source folder is the repository's root, so that a relative link to a notebook or a
benchmark's table is the same in the site and on the repository's pages.
"""

import tomllib
from pathlib import Path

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

templates_path = ["_site/templates"]
autosummary_ignore_module_all = False
autodoc_typehints = "none"  # The docstrings give types, with shapes.
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
default_role = "py:obj"
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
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
    return True if what == "class" and not module.startswith(PACKAGES) else None


def keep_tables_out_of_the_menu(app, doctree):
    """A benchmark's full tables are reached from the page that gives their method."""
    if app.env.docname.startswith("benchmarks/"):
        app.env.metadata[app.env.docname]["orphan"] = True


def setup(app):
    app.connect("doctree-read", keep_tables_out_of_the_menu)
    app.connect("autodoc-skip-member", skip_foreign_members)
