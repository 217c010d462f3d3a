"""Renders a report as a single HTML file that loads nothing, and in which all text is escaped."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup


def templates_of(package: str) -> Environment:
    """A Jinja environment for the package's `templates` folder. It escapes values and refuses undefined names."""
    loader = PackageLoader(package)
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def inline(package: str, name: str) -> tuple[Markup, str]:
    """A style sheet or script from that folder, and the hash that allows it in a content security policy."""
    source = (files(package) / "templates" / name).read_text(encoding="utf-8")
    return Markup(source), f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


_TEMPLATES = templates_of("tellmore.report")


def render_page(template: str, **values: Any) -> str:
    """Fills one of the report templates, with the shared style sheet and script embedded."""
    (style, _), (script, script_hash) = (inline("tellmore.report", name) for name in ("report.css", "report.js"))
    return _TEMPLATES.get_template(template).render(style=style, script=script, script_hash=script_hash, **values)
