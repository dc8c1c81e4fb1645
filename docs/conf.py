"""Builds the manual and the API reference. docs/internals.md has the command."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import fastknn

project = "fastknn"
release = fastknn.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

# The pages link to each other's headings as GitHub spells them, and a link that leads nowhere is a warning.
myst_heading_anchors = 3

# The docstrings put names in single backticks, and give types in words.
default_role = "code"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_use_ivar = True
napoleon_use_param = napoleon_use_rtype = False
strip_signature_backslash = True  # Or an attribute such as `ratings_` loses its underscore.

html_show_copyright = False
html_theme_options = {"page_width": "1200px", "description": "Exact nearest neighbours for data with gaps"}
