"""Builds the manual and the API reference: `sphinx-build -W docs build/docs`."""

import re
import sys
from pathlib import Path

from pygments.lexers import TextLexer

sys.path.insert(0, str(Path(__file__).parents[1]))

project = "ptrjax"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"  # docstrings quote code in single backticks, as Markdown does
smartquotes = False
myst_heading_anchors = 3
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 90
html_theme_options = {"page_width": "1200px"}

autodoc_default_options = {"members": True, "special-members": "__call__", "show-inheritance": True}
autodoc_member_order = "groupwise"
autodoc_inherit_docstrings = False
napoleon_custom_sections = ["Returns"]  # as plain text, or what precedes a colon would be taken for a type
napoleon_use_ivar = True
napoleon_attr_annotations = False  # the class's signature has them


def skip_fields(app, what, name, member, skip, options):
    """A named tuple's fields are in its signature and under Attributes already."""
    return skip or (getattr(member, "__doc__", None) or "").startswith("Alias for field number")


def tidy_signature(app, what, name, member, options, signature, returns):
    """Drops the arguments that Flax adds to every module, and shortens how types and defaults are shown."""

    def tidy(text):
        text = re.sub(r"(, )?parent: .*", ")", text) if "flax.linen" in text and what == "class" else text
        text = re.sub(r"<class '(.*?)'>", r"\1", text).replace("<factory>", "...")
        text = re.sub(r"[~\w.]*Annotated\[(\w+)(, <Validator for x [<>=]+ ?\w+>)+\]", r"\1", text)
        return re.sub(r"(jax\.)?jaxlib\._jax\.Array|(?<=\[)jax\.Array", "Array", text)

    return signature and tidy(signature), returns and tidy(returns)


def setup(app):
    app.add_lexer("mermaid", TextLexer)  # drawing it would need a script from the internet
    app.connect("autodoc-skip-member", skip_fields)
    app.connect("autodoc-process-signature", tidy_signature)
