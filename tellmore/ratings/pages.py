"""The site's pages as HTTP responses. They load nothing but their picture, and all text in them is escaped."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tellmore.ratings.answers import LONGEST_ANSWER, options
from tellmore.ratings.platforms import LONGEST_ID, MTURK_SITES

_STYLE, _SCRIPT = (
    (files("tellmore.ratings") / "templates" / name).read_text(encoding="utf-8") for name in ("site.css", "site.js")
)
_TEMPLATES = Environment(
    loader=PackageLoader("tellmore.ratings"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["paragraphs"] = lambda text: re.split(r"\n\s*\n", text)
_TEMPLATES.globals.update(
    style=Markup(_STYLE), script=Markup(_SCRIPT), options=options, longest_answer=LONGEST_ANSWER, longest_id=LONGEST_ID
)


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # the address is the participant's key
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        f"default-src 'none'; img-src 'self' data:; style-src {_hashed(_STYLE)}; script-src {_hashed(_SCRIPT)}; "
        f"base-uri 'none'; form-action 'self' {' '.join(MTURK_SITES)} https://*.mturk.com; "
        "frame-ancestors https://*.mturk.com"
    ),
}


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values), status, HEADERS)
