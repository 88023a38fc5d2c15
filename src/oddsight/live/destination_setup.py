"""Destinations as the page adds and changes them. Their addresses are secrets, and it never gets them back."""

import hashlib
import json
import re
import tomllib
from typing import Any, Literal
from urllib.parse import parse_qs, urlsplit

from pydantic import Field

from oddsight.core.errors import InputError, Outdated
from oddsight.core.findings import Severity
from oddsight.core.keys import Strict
from oddsight.formats.site_file import SiteFile
from oddsight.formats.toml_edits import Keys, value_at, with_value
from oddsight.live.camera_setup import secret_name
from oddsight.live.site_editor import Edit
from oddsight.store.rows import Json
from oddsight.store.secrets import expanded

_LOCAL_SERVICES = {"blink1", "dbus", "gio", "glib", "gnome", "kde", "macosx", "qt", "swiftdialog", "syslog", "windows"}
_FILE_PARAMETERS = re.compile(r"template|keyfile|subfile|pgp.*", re.I)
"""With these, Apprise reads a file of this computer."""


class DestinationForm(Strict):
    """A secret that is left empty stays as it is."""

    kind: Literal["mqtt", "webhooks", "notify"]
    version: str | None = None
    """Of the one to change. Without it, one is added."""
    severity: Severity = "warning"
    url: str = Field(default="", max_length=2000, repr=False)
    secret: str = Field(default="", max_length=1000, repr=False)
    """A webhook's secret, or the broker's password."""
    host: str = Field(default="", max_length=253, pattern=r"^[\w.:-]*$")
    port: int | None = None
    tls: bool = False
    username: str = Field(default="", max_length=200)


def _entries(document: Json) -> dict[Keys, Json]:
    found: dict[Keys, Json] = {("mqtt",): document["mqtt"]} if "mqtt" in document else {}
    for kind in ("webhooks", "notify"):
        found |= {(kind, index): entry for index, entry in enumerate(document.get(kind, ()))}
    return found


def _version(path: Keys, entry: Json) -> str:
    return hashlib.sha256(json.dumps([path, entry], sort_keys=True).encode()).hexdigest()[:16]


def _path_of(document: Json, version: str) -> Keys:
    for path, entry in _entries(document).items():
        if _version(path, entry) == version:
            return path
    raise Outdated("someone has changed or removed that destination meanwhile")


def listed(document: Json, site: SiteFile) -> list[Json]:
    rows = []
    for path, entry in _entries(document).items():
        name = ".".join(map(str, path))
        row = {"name": name, "kind": path[0], "version": _version(path, entry)}
        row["severity"] = entry.get("severity", "warning").lower()
        if path[0] == "mqtt":
            row |= {key: entry[key] for key in ("host", "port", "tls", "username") if key in entry}
        rows.append(row | {"title": entry.get("host") or _title(expanded(entry["url"], site, name))})
    return rows


def _title(url: str) -> str:
    """In Apprise's addresses even the host may be a token."""
    scheme = url.partition(":")[0].lower()
    return f"{scheme}://{urlsplit(url).hostname if scheme in ('http', 'https') else '…'}"


def removal(version: str) -> Edit:
    return lambda text: with_value(text, _path_of(tomllib.loads(text), version), None)


def destination_edit(form: DestinationForm) -> tuple[Edit, dict[str, str]]:
    """With the new secrets that it names."""
    if form.kind == "notify":
        _refuse_local(form.url)
    if "${" in form.username:
        raise InputError("a user name cannot hold ${")
    typed = {"mqtt": {"password": form.secret}, "webhooks": {"url": form.url.strip(), "secret": form.secret}}
    secrets = {key: value for key, value in typed.get(form.kind, {"url": form.url.strip()}).items() if value}
    names = {key: secret_name(f"{form.kind}_{key}") for key in secrets}
    values: dict[str, Any] = {key: f"${{{name}}}" for key, name in names.items()}
    values["severity"] = None if form.severity == "warning" else form.severity

    def edit(text: str) -> str:
        document = tomllib.loads(text)
        path = _path_of(document, form.version) if form.version else _new_path(document, form.kind)
        present = value_at(document, path) or {}
        return with_value(text, path, present | (_broker_values(form, present) if form.kind == "mqtt" else {}) | values)

    return edit, {names[key]: value for key, value in secrets.items()}


def _new_path(document: Json, kind: str) -> Keys:
    if kind == "mqtt" and kind in document:
        raise InputError("there is a broker already; change that one")
    return (kind,) if kind == "mqtt" else (kind, len(document.get(kind, ())))


def _broker_values(form: DestinationForm, present: Json) -> Json:
    """A stored password is used again only for the same broker, or it could be fetched."""
    values = {"host": form.host or None, "port": form.port, "tls": form.tls or None, "username": form.username or None}
    has_moved = any((present.get(key) or None) != values[key] for key in ("host", "port", "tls"))
    if has_moved and form.username and "password" in present and not form.secret:
        raise InputError("type the password again, since the broker has changed")
    return values if form.username else values | {"password": None}


def _refuse_local(url: str) -> None:
    schemes = {scheme.lower() for scheme in re.findall(r"(\w+)://", url)}
    parameters = (key.strip() for query in re.split(r"[?;]", url)[1:] for key in parse_qs(query))
    if schemes & _LOCAL_SERVICES or any(map(_FILE_PARAMETERS.fullmatch, parameters)):
        raise InputError("that address uses this computer's own files or programs, so only the site file may have it")
