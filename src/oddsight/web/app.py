"""The application: its routes behind the login, its pages, and its errors."""

from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from oddsight.archive.footage import NoFootage
from oddsight.core.errors import InputError, OddsightError, Outdated
from oddsight.store.accounts import User
from oddsight.web import events_api, playback_api, search_api, security, setup_api, site_api
from oddsight.web.dependencies import Services

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
"""FastAPI would hand each request to whatever OpenTelemetry the process or its environment has set up."""
_FOR_THE_LOGIN = ("login.js", "dom.js", "api.js", "app.css", "style.css")


@cache
def _files() -> dict[str, Traversable]:
    """The app's own, and those that it shares with the report."""
    folders = resources.files("oddsight.web") / "static", resources.files("oddsight.report") / "shared"
    return {file.name: file for folder in folders for file in folder.iterdir()}


def _file(name: str) -> Response:
    if name not in _files():
        raise HTTPException(404, "no such file")
    return Response(_files()[name].read_bytes(), media_type=_TYPES[name.rpartition(".")[2]])


def application(services: Services) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from a CDN.
    app = FastAPI(title="Oddsight", docs_url=None, redoc_url=None, openapi_url=None, telemetry=_NO_TELEMETRY)
    watcher = services.watcher
    app.state.services, app.state.tries = services, security.Tries()
    app.add_middleware(security.Guard)
    private = APIRouter(dependencies=[Depends(security.logged_in)])
    live_routers = (site_api.router, setup_api.router) if watcher else ()
    for router in (security.private, events_api.router, playback_api.router, search_api.router, *live_routers):
        private.include_router(router)

    @private.get("/api/openapi.json", include_in_schema=False)
    def openapi() -> dict[str, Any]:
        return app.openapi()

    app.include_router(security.public)
    app.include_router(private)

    @app.get("/healthz")
    async def health() -> JSONResponse:
        """It needs no login, so it tells nothing about the cameras."""
        has_failed = watcher and not watcher.is_alive
        return JSONResponse({"status": "failed"}, 503) if has_failed else JSONResponse({"status": "ok"})

    @app.get("/", include_in_schema=False)
    def page(user: Annotated[User | None, Depends(security.visitor)]) -> Response:
        return _file("index.html" if user else "login.html")

    @app.get("/static/{name}", include_in_schema=False)
    def static(name: str, request: Request, user: Annotated[User | None, Depends(security.visitor)]) -> Response:
        if name not in _FOR_THE_LOGIN:
            security.logged_in(request, user)
        return _file(name)

    @app.exception_handler(OddsightError)
    def failed(request: Request, error: OddsightError) -> JSONResponse:
        status = 409 if isinstance(error, Outdated) else 422 if isinstance(error, InputError) else 503
        return JSONResponse({"detail": str(error) if status != 503 else "the store cannot be reached"}, status)

    @app.exception_handler(NoFootage)
    def no_footage(request: Request, error: NoFootage) -> JSONResponse:
        return JSONResponse({"detail": str(error), "before_s": error.before_s, "after_s": error.after_s}, 404)

    @app.exception_handler(OSError)
    def cannot_write(request: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"a file cannot be written: {error.strerror}"}, 503)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, which may be a password.
        first = error.errors()[0]
        is_pattern = first["type"] == "string_pattern_mismatch"  # Its message is a regular expression.
        cause = "it is not of the expected form" if is_pattern else first["msg"].removeprefix("Value error, ")
        return JSONResponse({"detail": ascii(f"{'.'.join(map(str, first['loc'][1:]))}: {cause}")[1:-1]}, 422)

    return app
