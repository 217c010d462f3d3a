"""The rating site: plain forms, each followed by a redirect, over one database.

Addresses are relative, so the site also works under a prefix behind a proxy. No route reads a file.
"""

import logging
import secrets
import sqlite3
from dataclasses import replace
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tellmore.ratings.site import participants
from tellmore.ratings.site.answers import read_answers
from tellmore.ratings.site.database import Database
from tellmore.ratings.site.pages import HEADERS, page
from tellmore.ratings.site.participants import Participant
from tellmore.ratings.site.platforms import Arrival, is_id, prolific_return, read_link

_LARGEST_FORM = 1 << 19
_NOTICES = {
    "full": ("This study is full", "No text needs another rating at the moment. Thank you for your interest."),
    "taken": (
        "This id has already been used",
        "Each person can take part once. To continue, open the very link that you started with.",
    ),
    "lost": ("There is no such page", "To continue, open the link that you started with."),
    "refused": ("That could not be read", "Nothing was saved. Go back, and try again."),
    "unsaved": ("That was not saved", "The study's storage failed. Wait a moment, then reload this page."),
}
_log = logging.getLogger(__name__)
_routes = APIRouter()


def create_site(database: Database) -> FastAPI:
    site = FastAPI(openapi_url=None, docs_url=None, redoc_url=None, redirect_slashes=False)
    site.state.database = database
    site.include_router(_routes)
    for kind in (HTTPException, RequestValidationError, ClientDisconnect, sqlite3.Error):
        site.add_exception_handler(kind, _failure)
    return site


def _failure(request: Request, error: Exception) -> Response:
    database = request.app.state.database
    if isinstance(error, sqlite3.Error):
        _log.warning("%s: %s", database.path, error)
        return _notice(database, "unsaved", 503)
    status = error.status_code if isinstance(error, HTTPException) else 404
    return _notice(database, "lost" if status == 404 else "refused", status)


def _notice(database: Database, name: str, status: int) -> Response:
    heading, message = _NOTICES[name]
    return page("notice.html", status, design=database.design, heading=heading, message=message)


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
        return _resume(database, known, arrival)
    if arrival.participant and not participants.has_room(database):
        return _notice(database, "full", 200)
    return _consent_page(database, arrival, "", 200)


@_routes.post("/")
def consent(database: _Database, request: Request, form: _Form) -> Response:
    link = read_link(request.query_params)
    arrival = replace(link, participant=link.participant or form.get("participant", "").strip())
    if link.preview or form.get("consent") != "yes" or not is_id(arrival.participant):
        fault = "" if is_id(arrival.participant) else "Enter the id that you were given."
        return _consent_page(database, link, fault, 422)
    participants.enrol(database, arrival)
    known = participants.with_id(database, arrival.participant)
    return _resume(database, known, arrival) if known else _notice(database, "full", 200)


def _consent_page(database: Database, arrival: Arrival, fault: str, status: int) -> Response:
    trials = participants.most_trials(database)
    return page("consent.html", status, design=database.design, arrival=arrival, fault=fault, trials=trials)


def _resume(database: Database, known: Participant, arrival: Arrival) -> Response:
    """Workers' ids are no secret, so an id that came with a session key continues only with that key."""
    if known.arrival.session and not secrets.compare_digest(known.arrival.session.encode(), arrival.session.encode()):
        return _notice(database, "taken", 403)
    return RedirectResponse(f"rate/{known.token}", 303, HEADERS)


@_routes.get("/rate/{token}")
def current(database: _Database, participant: _Participant) -> Response:
    return _current(database, participant, {}, {})


def _current(database: Database, participant: Participant, form: dict[str, str], faults: dict[str, str]) -> Response:
    design, step = database.design, _step(database, participant)
    if step is None:
        is_prolific = participant.arrival.platform == "prolific" and participant.code == design.completion_code
        back = prolific_return(participant.code) if is_prolific else ""
        return page("done.html", design=design, participant=participant, back=back)
    template = "trial.html" if participant.position else "closing.html"
    values = {"design": design, "participant": participant, "step": step, "form": form, "faults": faults}
    return page(template, 422 if faults else 200, **values)


def _step(database: Database, participant: Participant) -> str | None:
    if participant.position:
        return str(participant.position)
    return "closing" if database.design.closing and not participant.has_closed else None


@_routes.post("/rate/{token}")
def answer(database: _Database, participant: _Participant, form: _Form) -> Response:
    """The redirect is the acknowledgement, and leaves only after the commit. A form of another step changes nothing."""
    step = _step(database, participant)
    if step is not None and form.get("step") == step:
        unrelated = bool(participant.position and database.design.unrelated and form.get("unrelated"))
        asked = participant.questions if participant.position else database.design.closing
        answers = read_answers(form, () if unrelated else asked)
        if answers.faults:
            return _current(database, participant, form, answers.faults)
        if participant.position:
            participants.save_trial(database, participant, answers.values, unrelated)
        else:
            participants.save_closing(database, participant, answers.values)
    return RedirectResponse(participant.token, 303, HEADERS)


@_routes.get("/rate/{token}/picture/{position}")
def picture(database: _Database, participant: _Participant, position: int) -> Response:
    if (jpeg := participants.image(database, participant, position)) is None:
        raise HTTPException(404)
    return Response(jpeg, headers=HEADERS, media_type="image/jpeg")
