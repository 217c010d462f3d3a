"""The site's pages as HTTP responses. They load nothing but their picture, and all text in them is escaped."""

import re
from typing import Any

from fastapi.responses import HTMLResponse

from tellmore.ratings.site.answers import LONGEST_ANSWER, options
from tellmore.ratings.site.platforms import LONGEST_ID, MTURK_SITES
from tellmore.report.page import inline, templates_of

_STYLE, _STYLE_HASH = inline("tellmore.ratings.site", "site.css")
_SCRIPT, _SCRIPT_HASH = inline("tellmore.ratings.site", "site.js")
_TEMPLATES = templates_of("tellmore.ratings.site")
_TEMPLATES.filters["paragraphs"] = lambda text: re.split(r"\n\s*\n", text)
_TEMPLATES.globals.update(
    style=_STYLE, script=_SCRIPT, options=options, longest_answer=LONGEST_ANSWER, longest_id=LONGEST_ID
)
HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # the address is the participant's key
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        f"default-src 'none'; img-src 'self' data:; style-src '{_STYLE_HASH}'; script-src '{_SCRIPT_HASH}'; "
        f"base-uri 'none'; form-action 'self' {' '.join(MTURK_SITES)} https://*.mturk.com; "
        "frame-ancestors https://*.mturk.com"
    ),
}


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values), status, HEADERS)
