"""Sphinx's settings. stage.py writes the pages that it reads."""

from typing import Any

project = html_title = "Espalier"
extensions = ["myst_parser"]
exclude_patterns = [".doctrees"]
highlight_language = "cpp"
smartquotes = False
# Excerpts and pseudo-code need not be valid for the highlighter.
suppress_warnings = ["misc.highlighting_failure"]

myst_enable_extensions = ["deflist"]
myst_heading_anchors = 4

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = html_show_copyright = html_use_index = False


def setup(app: Any) -> None:
    # Building the navigation for each page is most of Sphinx's work. The pages that show source
    # files are not in it, so those at one depth can share theirs.
    navigation: dict[int, str] = {}

    def share(_app: Any, page: str, _template: str, context: dict[str, Any], _tree: Any) -> None:
        build, depth = context["toctree"], page.count("/")

        def shared(**options: Any) -> str:
            if depth not in navigation:
                navigation[depth] = build(**options)
            return navigation[depth]

        if page.startswith("source/"):
            context["toctree"] = shared

    app.connect("html-page-context", share, priority=100)
