"""The application: its routes behind the login, its pages, and its errors."""

from importlib import resources
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from oddsight.core.errors import InputError, OddsightError
from oddsight.live.site_editor import Outdated
from oddsight.live.watcher import Watcher
from oddsight.store.accounts import User
from oddsight.web import events_api, security, setup_api, site_api

_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_FOR_THE_LOGIN = ("login.js", "dom.js", "app.css", "style.css")


def _file(name: str) -> Response:
    package, folder = ("oddsight.report", "templates") if name == "style.css" else ("oddsight.web", "static")
    files = {file.name: file for file in resources.files(package).joinpath(folder).iterdir()}
    if name not in files:
        raise HTTPException(404, "no such file")
    return Response(files[name].read_bytes(), media_type=_TYPES[name.rpartition(".")[2]])


def application(watcher: Watcher) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from a CDN.
    app = FastAPI(title="Oddsight", docs_url=None, redoc_url=None, openapi_url=None)
    app.state.watcher, app.state.tries = watcher, security.Tries()
    app.add_middleware(security.Guard)
    private = APIRouter(dependencies=[Depends(security.logged_in)])
    for router in (security.private, events_api.router, site_api.router, setup_api.router):
        private.include_router(router)

    @private.get("/api/openapi.json", include_in_schema=False)
    def openapi() -> dict[str, Any]:
        return app.openapi()

    app.include_router(security.public)
    app.include_router(private)

    @app.get("/healthz")
    async def health() -> JSONResponse:
        """It needs no login, so it tells nothing about the cameras."""
        return JSONResponse({"status": "ok"}) if watcher.is_alive else JSONResponse({"status": "failed"}, 503)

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

    @app.exception_handler(OSError)
    def cannot_write(request: Request, error: OSError) -> JSONResponse:
        return JSONResponse({"detail": f"a file cannot be written: {error.strerror}"}, 503)

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, which may be a password.
        first = error.errors()[0]
        return JSONResponse({"detail": ascii(f"{'.'.join(map(str, first['loc'][1:]))}: {first['msg']}")[1:-1]}, 422)

    return app
