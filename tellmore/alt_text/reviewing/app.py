"""The review app's routes.

Other pages in the editor's browser can send requests to loopback. So every address starts with a secret, a request must
name this host and come from this origin, and pictures are served by their key and never by a path.
"""

import secrets
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse

from tellmore.alt_text.checked_drafts import Draft
from tellmore.alt_text.findings import AltTextReport
from tellmore.alt_text.replacing import replace_pages, restore_pages
from tellmore.alt_text.reviewing.applying import plan_changes
from tellmore.alt_text.reviewing.decisions import LONGEST_TEXT, Action, Item
from tellmore.alt_text.reviewing.exchange import as_csv, take_csv
from tellmore.alt_text.reviewing.site import Site
from tellmore.alt_text.reviewing.store import Conflict, Store
from tellmore.alt_text.reviewing.writer import Writer
from tellmore.pages.pictures import NoPicture
from tellmore.report.page import inline, templates_of
from tellmore.runtime.errors import InputError
from tellmore.runtime.storage import only_writer

_LARGEST_BODY = 50_000_000
_STYLE, _STYLE_HASH = inline(__package__, "review.css")
_SCRIPT, _SCRIPT_HASH = inline(__package__, "review.js")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Content-Security-Policy": (
        f"default-src 'none'; img-src 'self' data:; connect-src 'self'; style-src '{_STYLE_HASH}'; "
        f"script-src '{_SCRIPT_HASH}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
}
_REFUSED = "Open the address that `tellmore alt-text --review` printed. It changes each time that the review starts."
_routes = APIRouter()


@dataclass(frozen=True)
class Review:
    """What the routes work on. `report` is that of the check with which the review started."""

    store: Store
    site: Site
    writer: Writer
    report: AltTextReport


def create_app(review: Review, secret: str) -> FastAPI:
    app = FastAPI(openapi_url=None, docs_url=None, redoc_url=None)
    app.state.review = review
    app.include_router(_routes, prefix=f"/{secret}")
    for kind in (InputError, OSError, NoPicture, RequestValidationError):
        app.add_exception_handler(kind, _explained)

    @app.middleware("http")
    async def guarded(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        length = request.headers.get("content-length", "")
        if not _is_own(request, secret):
            response: Response = PlainTextResponse(_REFUSED, 403)
        elif request.method == "POST" and not (length.isdecimal() and int(length) <= _LARGEST_BODY):
            response = JSONResponse({"error": f"the limit is {_LARGEST_BODY // 1_000_000} MB"}, 413)
        else:
            response = await answer(request)
        response.headers.update(_HEADERS)
        return response

    return app


def _is_own(request: Request, secret: str) -> bool:
    """Any port will do, as one may be forwarded."""
    headers, given = request.headers, request.scope["path"].split("/")[1:2] or [""]
    host = headers.get("host", "")
    is_visit = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
    return (
        secrets.compare_digest(given[0].encode(errors="replace"), secret.encode())
        and host.partition(":")[0] in ("127.0.0.1", "localhost")
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (is_visit or headers.get("sec-fetch-site", "none") in ("same-origin", "none"))
    )


def _explained(_: Request, error: Exception) -> Response:
    cause = "the request is not one that the app makes" if isinstance(error, RequestValidationError) else str(error)
    status = 409 if isinstance(error, Conflict) else 404 if isinstance(error, NoPicture) else 422
    return JSONResponse({"error": cause.encode(errors="replace").decode()}, status)


async def _review(request: Request) -> Review:
    return request.app.state.review


async def _body(request: Request) -> bytes:
    return await request.body()


_Review = Annotated[Review, Depends(_review)]


@_routes.get("/")
def page(review: _Review) -> Response:
    values = {"style": _STYLE, "script": _SCRIPT, "longest": LONGEST_TEXT, "report": review.report}
    return HTMLResponse(templates_of(__package__).get_template("review.html").render(values).encode(errors="replace"))


@_routes.get("/images")
def images(review: _Review, since: int = 0) -> Response:
    version, items = review.store.changed_since(since)
    return JSONResponse({"version": version, "images": [*map(_summary, items)], **review.writer.state})


@_routes.get("/images/{key}")
def image(review: _Review, key: str) -> Response:
    if (item := review.store.item(key)).waiting:
        review.writer.hurry(key)
    return JSONResponse(_details(item))


@_routes.get("/images/{key}/picture")
def picture(review: _Review, key: str) -> Response:
    return Response(review.site.picture(review.store.item(key)).read_bytes(), media_type="image/jpeg")


@_routes.post("/images/{key}/decision")
def decide(
    review: _Review,
    key: str,
    action: Annotated[Action, Body()],
    seen: Annotated[int, Body()],
    text: Annotated[str, Body()] = "",
    place: Annotated[int | None, Body()] = None,
) -> Response:
    review.store.decide([review.store.item(key).decision(place, action, text)], {key: seen})
    return JSONResponse(_details(review.store.item(key)))


@_routes.post("/images/{key}/draft")
def another_draft(review: _Review, key: str) -> Response:
    review.writer.ask_again(review.store.item(key).key)
    return JSONResponse(_details(review.store.item(key)))


@_routes.get("/changes")
def changes(review: _Review) -> Response:
    plan = plan_changes(review.store, review.site)
    listed = {"changes": [*map(asdict, plan.changes)], "left": [*map(asdict, plan.left)]}
    return JSONResponse({"plan": plan.digest, "pages": len(plan.pages), **listed})


@_routes.post("/apply")
def apply(review: _Review, plan: Annotated[str, Body(embed=True)]) -> Response:
    """Makes exactly the changes that were shown."""
    with only_writer(review.store.path.parent):
        if (present := plan_changes(review.store, review.site)).digest != plan:
            raise Conflict("a page or a decision has changed since this list was made. Here is the new one")
        changed = replace_pages(present.pages, review.store.path.parent)
        review.store.set_written(present.written)
    return JSONResponse({"pages": len(changed)})


@_routes.post("/undo")
def undo(review: _Review) -> Response:
    restored = restore_pages(review.site.files.values(), review.store.path.parent)
    left = [f"{path}: {cause}".encode(errors="replace").decode() for path, cause in restored.left.items()]
    return JSONResponse({"pages": len(restored.changed), "left": left})


@_routes.get("/decisions.csv")
def download(review: _Review) -> Response:
    return Response(as_csv(review.store.items()), headers={"Content-Disposition": "attachment"}, media_type="text/csv")


@_routes.post("/decisions.csv")
def upload(review: _Review, content: Annotated[bytes, Depends(_body)]) -> Response:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "decisions.csv")).write_bytes(content)
        try:
            return JSONResponse({"decisions": take_csv(review.store, path)})
        except InputError as error:
            raise InputError(str(error).replace(str(path), "the file")) from error


def _summary(item: Item) -> dict[str, Any]:
    """What the list shows, and is filtered by."""
    return {
        "key": item.key,
        "number": item.number,
        "name": item.main_place.src.rpartition("/")[2][:80] or f"{item.main_place.page}, line {item.main_place.line}",
        "status": item.status,
        "revision": item.revision,
        "waiting": item.waiting,
        "drafts": len(item.drafts),
        "doubted": bool(item.drafts and item.drafts[0].unsupported),
        "note": item.note,
        "problems": sorted({place.problem for place in item.places}),
        "pages": sorted({place.page for place in item.places}),
        "text": item.own(None).text or (item.drafts[0].text if item.drafts else ""),
    }


def _details(item: Item) -> dict[str, Any]:
    shown = ("id", "page", "line", "src", "message", "old", "caption", "paragraph", "obstacle")
    return _summary(item) | {
        "candidates": [
            {"text": draft.text, "cutOff": draft.cut_off, "parts": [*_parts(draft)]} for draft in item.drafts
        ],
        "places": [{name: getattr(place, name) for name in shown} for place in item.places],
        "main": item.main_place.id,
        "decisions": {one.place or "": {"action": one.action, "text": one.text} for one in item.history},
    }


def _parts(draft: Draft) -> Iterator[dict[str, Any]]:
    """The text in pieces, since a browser counts characters differently."""
    done = 0
    for mark in draft.marks:
        yield {"text": draft.text[done : mark.start]}
        yield {"text": draft.text[mark.start : mark.end]} | asdict(mark)
        done = mark.end
    yield {"text": draft.text[done:]}
