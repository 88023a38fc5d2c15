"""Who may do what: logins, their rate limit, roles, and the guards against other sites."""

import hashlib
import hmac
import threading
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oddsight.core.errors import InputError
from oddsight.core.settings import Role
from oddsight.store import first_password
from oddsight.store.accounts import User, new_password
from oddsight.store.database import StoreError
from oddsight.web.dependencies import Services, Serving

COOKIE = "oddsight"
_LOGIN_S = 14 * 86_400
_TRIES_FROM_ADDRESS, _TRIES_AT_NAME, _TRIES_WITHIN_S, _MOST_COUNTED = 5, 10, 60.0, 10_000
_MOST_BODY_BYTES = 1_000_000
_HEALTH_PATHS = ("/api/status", "/metrics")
"""They must be able to say that the store is down."""
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; media-src 'self' blob:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
}


def _csrf_token(token: str) -> str:
    return hashlib.sha256(f"csrf {token}".encode(errors="replace")).hexdigest()


def _token(request: Request) -> tuple[str, bool]:
    """And whether the browser sent it unasked, which another site can make it do."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return (bearer.strip(), False) if scheme.lower() == "bearer" else (request.cookies.get(COOKIE, ""), True)


def visitor(request: Request, services: Serving) -> User | None:
    token = _token(request)[0]
    try:
        return services.accounts.holder(token) if token else None
    except StoreError:
        if request.url.path in _HEALTH_PATHS and (user := services.accounts.last_holder(token)):
            return user
        raise


def logged_in(request: Request, user: Annotated[User | None, Depends(visitor)]) -> User:
    if user is None:
        raise HTTPException(401, "log in first", {"WWW-Authenticate": "Bearer"})
    token, by_cookie = _token(request)
    proof = request.headers.get("x-csrf-token", "").encode()
    if (
        by_cookie
        and request.method not in ("GET", "HEAD")
        and not hmac.compare_digest(proof, _csrf_token(token).encode())
    ):
        raise HTTPException(403, "the X-CSRF-Token header is missing or wrong")
    return user


Anyone = Annotated[User, Depends(logged_in)]


def require_admin(user: Anyone) -> User:
    if user.role != "admin":
        raise HTTPException(403, "only an admin may do this")
    return user


Admin = Annotated[User, Depends(require_admin)]


class Tries:
    """A try counts before its password is checked, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._times_s: OrderedDict[str, list[float]] = OrderedDict()
        self._lock = threading.Lock()

    def count(self, address: str, name: str) -> None:
        limits, now_s = {f"from {address}": _TRIES_FROM_ADDRESS, f"at {name}": _TRIES_AT_NAME}, time.monotonic()
        with self._lock:
            recent = {key: [t for t in self._times_s.get(key, []) if now_s - t < _TRIES_WITHIN_S] for key in limits}
            if any(len(recent[key]) >= most for key, most in limits.items()):
                raise HTTPException(429, "too many tries; wait a minute", {"Retry-After": f"{_TRIES_WITHIN_S:.0f}"})
            for key, times_s in recent.items():
                self._times_s[key] = [*times_s, now_s]
                self._times_s.move_to_end(key)
            while len(self._times_s) > _MOST_COUNTED:
                self._times_s.popitem(last=False)

    def forgive(self, address: str, name: str) -> None:
        """Only the try that succeeded: one's own login must not clear the guesses at another's."""
        with self._lock:
            for key in (f"from {address}", f"at {name}"):
                del self._times_s.get(key, [0])[-1:]


class Guard:
    """Adds the protective headers, and refuses a body that is too long or is not JSON."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [
                    *message["headers"],
                    *((key.encode(), text.encode()) for key, text in _HEADERS.items()),
                ]
            await send(message)

        handler: Callable[[Scope, Receive, Send], Awaitable[None]] = self._app
        if scope["type"] == "http":
            headers = Request(scope).headers
            length = int(headers.get("content-length", 0))
            if length > _MOST_BODY_BYTES or "transfer-encoding" in headers:
                handler = JSONResponse(
                    {"detail": f"a body needs a Content-Length of at most {_MOST_BODY_BYTES:,}"}, 413
                )
            elif length and not headers.get("content-type", "").lower().startswith("application/json"):
                # Another site's form can send anything but this.
                handler = JSONResponse({"detail": "a body must be application/json"}, 415)
        await handler(scope, receive, with_headers)


class Credentials(BaseModel):
    user: str = Field(max_length=200)
    password: str = Field(max_length=1000)


class Account(BaseModel):
    role: Role | None = None
    """By default a user keeps theirs, and a new one is a viewer."""
    password: str | None = Field(default=None, max_length=1000)


class Lifetime(BaseModel):
    days: float = Field(default=365, gt=0, le=3650)


class Passwords(BaseModel):
    old: str = Field(max_length=1000)
    new: str = Field(max_length=1000)


public, private = APIRouter(prefix="/api", tags=["accounts"]), APIRouter(prefix="/api", tags=["accounts"])


def _verified(request: Request, services: Services, name: str, password: str) -> User:
    tries: Tries = request.app.state.tries
    address = request.client.host if request.client else ""
    tries.count(address, name)
    if not (name.isprintable() and (user := services.accounts.verified(name, password))):
        raise HTTPException(401, "wrong name or password")
    tries.forgive(address, name)
    return user


@public.get("/login")
def login_hint(services: Serving) -> dict[str, bool]:
    """Whether the password that was made at the first start still holds."""
    return {"first_password": first_password.path_of(services.source.folder).is_file()}


@public.post("/login")
def log_in(credentials: Credentials, request: Request, response: Response, services: Serving) -> dict[str, Any]:
    """Sets the page's cookie, and gives a token for `Authorization: Bearer`."""
    user = _verified(request, services, credentials.user.strip().lower(), credentials.password)
    token = services.accounts.log_in(user, _LOGIN_S)
    response.set_cookie(COOKIE, token, _LOGIN_S, httponly=True, samesite="strict", secure=request.url.scheme == "https")
    return {**vars(user), "token": token, "csrf": _csrf_token(token)}


@private.get("/me")
def me(request: Request, user: Anyone, services: Serving) -> dict[str, Any]:
    """With the time zone of what is stored, and whether cameras are being watched."""
    about = {"timezone": services.source.zone.key, "is_live": services.watcher is not None}
    return {**vars(user), "csrf": _csrf_token(_token(request)[0]), **about}


@private.post("/logout", status_code=204)
def log_out(request: Request, response: Response, services: Serving) -> None:
    services.accounts.log_out(_token(request)[0])
    response.delete_cookie(COOKIE)


@private.post("/password", status_code=204)
def change_password(passwords: Passwords, request: Request, user: Anyone, services: Serving) -> None:
    """One's own. It ends all of one's logins and tokens."""
    _verified(request, services, user.name, passwords.old)
    services.accounts.put(user.name, user.role, passwords.new)
    first_password.forget_if_changed(services.source.folder, services.accounts)


@private.post("/tokens")
def make_token(lifetime: Lifetime, user: Anyone, services: Serving) -> dict[str, str]:
    """A lasting token with the caller's role, for a program such as Prometheus."""
    return {"token": services.accounts.log_in(user, lifetime.days * 86_400)}


@private.get("/users")
def list_users(_: Admin, services: Serving) -> list[User]:
    return services.accounts.everyone()


@private.put("/users/{name}")
def put_user(name: str, account: Account, user: Admin, services: Serving) -> dict[str, str]:
    """Add a user, or reset one. Without a password, one is made and returned."""
    if name == user.name and not account.password:  # The login would end before the new password could be read.
        raise InputError("that is your own name; change your password instead")
    roles = {one.name: one.role for one in services.accounts.everyone()}
    services.accounts.put(
        name, account.role or roles.get(name, "viewer"), password := account.password or new_password()
    )
    first_password.forget_if_changed(services.source.folder, services.accounts)
    return {} if account.password else {"password": password}


@private.delete("/users/{name}", status_code=204)
def remove_user(name: str, _: Admin, services: Serving) -> None:
    services.accounts.remove(name)
