"""The rating site's routes and pages: plain forms, each followed by a redirect.

Addresses are relative, so the site also works under a prefix behind a proxy. No route reads a file, a page loads
nothing but its picture, and all text in it is escaped.
"""

import logging
import re
import secrets
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tellmore.ratings.design import Question
from tellmore.ratings.site import participants
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.participants import LONGEST_ID, MTURK_SITES, Arrival, Participant, is_id, read_link
from tellmore.report.page import inline, templates_of
from tellmore.runtime.storage import digest

_LARGEST_FORM, _LONGEST_ANSWER = 1 << 19, 2000
_SECOND_CLICK_SECONDS = 3
_COOKIE_SECONDS = 30 * 24 * 3600
_STYLE, _STYLE_HASH = inline("tellmore.ratings.site", "site.css")
_SCRIPT, _SCRIPT_HASH = inline("tellmore.ratings.site", "site.js")
_TEMPLATES = templates_of("tellmore.ratings.site")
_TEMPLATES.filters["paragraphs"] = lambda text: re.split(r"\n\s*\n", text)
_TEMPLATES.globals.update(style=_STYLE, script=_SCRIPT, longest_answer=_LONGEST_ANSWER, longest_id=LONGEST_ID)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # the address holds the participant's token
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        f"default-src 'none'; img-src 'self' data:; style-src '{_STYLE_HASH}'; script-src '{_SCRIPT_HASH}'; "
        f"base-uri 'none'; form-action 'self' {' '.join(MTURK_SITES)} https://*.mturk.com; "
        "frame-ancestors https://*.mturk.com"
    ),
}
_log = logging.getLogger(__name__)
_routes = APIRouter()


def create_site(database: Database) -> FastAPI:
    """Build the web application for one study."""
    site = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    site.state.database = database
    site.include_router(_routes)
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, sqlite3.Error):
        site.add_exception_handler(kind, _error_page)
    return site


def _page(database: Database, template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(design=database.design, **values), status, _HEADERS)


def _error_page(request: Request, error: Exception) -> Response:
    database = request.app.state.database
    if isinstance(error, sqlite3.Error):
        _log.warning("%s: %s", database.path, error)
        return _page(database, "notice.html", 503, notice="unsaved")
    status = error.status_code if isinstance(error, HTTPException) else 404
    return _page(database, "notice.html", status, notice="lost" if status == 404 else "refused")


async def _database(request: Request) -> Database:
    return request.app.state.database


async def _form(request: Request) -> dict[str, str]:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413)
    return dict(parse_qsl(body.decode(errors="replace")))


_Database = Annotated[Database, Depends(_database)]
_Form = Annotated[dict[str, str], Depends(_form)]


def _participant(database: _Database, token: str) -> Participant:
    if (found := participants.with_token(database, token)) is None:
        raise HTTPException(404)
    return found


_Participant = Annotated[Participant, Depends(_participant)]


@_routes.api_route("/", methods=["GET", "HEAD"])
def welcome(database: _Database, request: Request) -> Response:
    arrival = read_link(request.query_params)
    if not arrival.preview and (known := participants.with_id(database, arrival.participant)):
        return _resume(database, request, known, arrival)
    if arrival.participant and not participants.has_room(database):
        return _page(database, "notice.html", notice="full")
    return _consent_page(database, arrival)


@_routes.post("/")
def consent(database: _Database, request: Request, form: _Form) -> Response:
    link = read_link(request.query_params)
    arrival = replace(link, participant=link.participant or form.get("participant", "").strip())
    if link.preview or form.get("consent") != "yes" or not is_id(arrival.participant):
        return _consent_page(database, link, 422, id_missing=not is_id(arrival.participant))
    is_new = participants.enrol(database, arrival)
    if not (known := participants.with_id(database, arrival.participant)):
        return _page(database, "notice.html", notice="full")
    if not (is_new or link.participant or form.get("resume")) and _may_resume(request, known, arrival):
        return _page(database, "known_id.html", participant=known)  # two people may type the same id
    return _resume(database, request, known, arrival)


def _consent_page(database: Database, arrival: Arrival, status: int = 200, id_missing: bool = False) -> Response:
    trials = participants.trial_count(database)
    return _page(database, "consent.html", status, arrival=arrival, id_missing=id_missing, trials=trials)


def _cookie_name(participant: Participant) -> str:
    return f"tellmore-{digest(participant.token)[:12]}"  # a browser may hold those of several raters and studies


def _may_resume(request: Request, known: Participant, arrival: Arrival) -> bool:
    """Whether a visitor may continue a run. Ids are no secret, so one that began with a session needs more proof."""
    cookie = request.cookies.get(_cookie_name(known), "")
    proofs = ((known.arrival.session, arrival.session), (known.token, cookie))
    return not known.arrival.session or any(secrets.compare_digest(a.encode(), b.encode()) for a, b in proofs)


def _resume(database: Database, request: Request, known: Participant, arrival: Arrival) -> Response:
    if not _may_resume(request, known, arrival):
        return _page(database, "other_session.html", 403, identity=arrival.participant)
    if known.arrival.submit_to and arrival.submit_to and arrival.session != known.arrival.session:
        participants.save_assignment(database, known, arrival)
    response = RedirectResponse(f"rate/{known.token}", 303, _HEADERS)
    if known.arrival.session:
        response.set_cookie(_cookie_name(known), known.token, _COOKIE_SECONDS, path=None, httponly=True)
    return response


@_routes.get("/rate/{token}")
def current(database: _Database, participant: _Participant) -> Response:
    if participant.step is None:
        return _page(database, "done.html", participant=participant)
    return _form_page(database, participant, 200, {}, {})


def _form_page(
    database: Database, participant: Participant, status: int, form: dict[str, str], faults: dict[str, str]
) -> Response:
    template = "trial.html" if participant.position else "closing.html"
    return _page(database, template, status, participant=participant, form=form, faults=faults, refused=status != 200)


@_routes.post("/rate/{token}")
def answer(database: _Database, participant: _Participant, form: _Form) -> Response:
    """Save the current step's answers, and redirect once they are committed. Another step's form is ignored."""
    if participant.step is not None and form.get("step") == participant.step:
        unrelated = bool(participant.position and database.design.unrelated and form.get("unrelated"))
        asked = participant.questions if participant.position else database.design.closing
        if unrelated:  # the box replaces the ratings, and other answers are kept if they are given
            asked = [question.model_copy(update={"optional": True}) for question in asked if not question.is_rating]
        answers, faults = _read_answers(form, asked)
        # Where every question is optional, a second click on the previous page's button would skip this page unseen.
        is_hasty = "first_try" in form and time.time() - participant.active_at < _SECOND_CLICK_SECONDS
        if faults or (is_hasty and not answers and not unrelated):
            return _form_page(database, participant, 422, form, faults)
        if participant.position:
            participants.save_trial(database, participant, answers, unrelated)
        else:
            participants.save_closing(database, participant, answers)
    return RedirectResponse(participant.token, 303, _HEADERS)


def _read_answers(form: Mapping[str, str], questions: Sequence[Question]) -> tuple[dict[str, object], dict[str, str]]:
    """The valid answers, and a message for the rater about each invalid or missing one, both by question."""
    answers: dict[str, object] = {}
    faults = {}
    for question in questions:
        given = form.get(f"q-{question.name}", "").replace("\r\n", "\n").replace("\0", "").strip()
        if given and (value := _answer_value(question, given)) is not None:
            answers[question.name] = value
        elif given or not question.optional:
            faults[question.name] = {
                "text": f"Use at most {_LONGEST_ANSWER:,} characters." if given else "Write an answer.",
                "slider": f"Choose a value from {question.min} to {question.max}.",
            }.get(question.type, "Choose an answer.")
    return answers, faults


def _answer_value(question: Question, given: str) -> float | str | None:
    if question.type == "text":
        return given if len(given) <= _LONGEST_ANSWER else None
    if question.type == "slider":
        try:
            return float(given) if question.min <= float(given) <= question.max else None
        except ValueError:
            return None
    if given not in question.options:
        return None
    return int(given) if question.type == "scale" else given


@_routes.get("/rate/{token}/picture/{position}")
def picture(database: _Database, participant: _Participant, position: int) -> Response:
    if (jpeg := participants.image(database, participant, position)) is None:
        raise HTTPException(404)
    return Response(jpeg, headers=_HEADERS, media_type="image/jpeg")
