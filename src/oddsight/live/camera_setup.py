"""Cameras as the page adds and changes them. It takes only network addresses, and never gets a password back."""

import re
import secrets
from dataclasses import replace
from typing import Self
from urllib.parse import quote

from pydantic import Field

from oddsight.core.errors import InputError
from oddsight.core.keys import Strict
from oddsight.core.watch_settings import Record
from oddsight.formats.addresses import Address
from oddsight.formats.certificates import fingerprint_in
from oddsight.formats.site_file import SiteFile
from oddsight.formats.streams import StreamSource
from oddsight.formats.toml_edits import with_value
from oddsight.live.camera_plan import trust_of
from oddsight.live.site_editor import Edit
from oddsight.store.secrets import expanded

_PLAIN_PATH = re.compile(
    r"(?!.*[^\W_]{12})(?:/[\w./-]*)?(?:\?(?:(?:channel|subtype|stream|profile|unicast|proto)=\w+(?:&|$))+)?"
)
"""Any other may hold a password. So may a long run of letters and digits, as UniFi's tokens are."""
_HIDDEN_PATH = "/…"
_SOURCE_KEYS = {"source": "address", "record_source": "record_address"}


class CameraForm(Strict):
    """What is left empty stays as it is, but for `record_address` and `record`."""

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,100}$")
    address: str = Field(default="", max_length=2000)
    record_address: str = Field(default="", max_length=2000)
    user: str = Field(default="", max_length=200)
    password: str = Field(default="", max_length=200, repr=False)
    certificate: str = Field(default="", max_length=200)
    record: Record | None = None

    @classmethod
    def of(cls, site: SiteFile, name: str) -> Self:
        entry, present = site.site.cameras[name], _present_addresses(site, name)
        shown = {_SOURCE_KEYS[key]: _shown(address) for key, address in present.items()}
        user = present["source"].logins()[0][0] if "source" in present else ""
        certificate = fingerprint_in(entry.certificate or "") or ""
        return cls.model_construct(None, name=name, user=user, certificate=certificate, record=entry.record, **shown)


def secret_name(purpose: str) -> str:
    """A new one each time, so that the site file changes whenever a secret does."""
    return f"{purpose}_{secrets.token_hex(4)}".upper()


def stream_of(form: CameraForm, site: SiteFile) -> StreamSource:
    """To try it before it is saved."""
    if not (address := _addresses(form, site).get("source")):
        raise InputError("type the camera's address")
    known = trust_of(site, form.name) if form.name in site.site.cameras else None
    return StreamSource(address.urls()[0], _fingerprint(form) or known)


def camera_edit(form: CameraForm, site: SiteFile) -> tuple[Edit, dict[str, str]]:
    """With the new secrets that it names."""
    present, addresses, new_secrets = _present_addresses(site, form.name), _addresses(form, site), dict[str, str]()
    if form.name not in site.site.cameras and "source" not in addresses:
        raise InputError("type the camera's address")
    values: dict[str, str | None] = {"record": form.record}
    for key, address in addresses.items():
        if key not in present or address.urls() != present[key].urls():
            values[key] = _with_secrets_named(address, new_secrets)
    if "record_source" in present and not form.record_address.strip():
        values["record_source"] = None
    if fingerprint := _fingerprint(form):
        values["certificate"] = fingerprint

    def edit(text: str) -> str:
        for key, value in sorted(values.items(), key=lambda item: item[0] != "source"):
            text = with_value(text, ("cameras", form.name, key), value)
        return text

    return edit, new_secrets


def _fingerprint(form: CameraForm) -> str | None:
    if not (fingerprint := fingerprint_in(form.certificate)) and form.certificate.strip():
        raise InputError("a certificate's SHA-256 fingerprint has 64 digits and letters")
    return fingerprint


def _present_addresses(site: SiteFile, name: str) -> dict[str, Address]:
    """By their keys. A file or a device has none."""
    entry = site.site.cameras.get(name)
    stated = {key: text for key in _SOURCE_KEYS if (text := getattr(entry, key, None))}
    found = {key: Address.of(expanded(text, site, f"cameras.{name}.{key}").strip()) for key, text in stated.items()}
    return {key: address for key, address in found.items() if address}


def _shown(address: Address) -> str:
    return f"{address.scheme}://{address.host}{address.path if _PLAIN_PATH.fullmatch(address.path) else _HIDDEN_PATH}"


def _addresses(form: CameraForm, site: SiteFile) -> dict[str, Address]:
    """Each with its login, encoded. What is stored is used again only for the same host, or it could be fetched."""
    present, found = _present_addresses(site, form.name), dict[str, Address]()
    for key, field in _SOURCE_KEYS.items():
        if not (typed := getattr(form, field).strip()):
            continue
        if not (address := Address.of(typed)):
            raise InputError("a camera's address begins with rtsp://, rtsps://, http:// or https://, and then its host")
        same_host = [
            one
            for one in (present.get(key), found.get("source"), present.get("source"))
            if one and (one.scheme, one.host) == (address.scheme, address.host)
        ]
        if address.path == _HIDDEN_PATH:
            if not (same_host and same_host[0] is present.get(key)):
                raise InputError("type the whole address again, since its host has changed")
            address = replace(address, path=same_host[0].path)
        user, password = address.logins()[0] if address.user else (form.user.strip(), form.password)
        if user and not password:
            known = [one.logins()[0] for one in same_host if one.logins()[0][0] == user]
            if present and not known:
                raise InputError("type the password again, since the host or the user has changed")
            password = known[0][1] if known else ""
        found[key] = replace(address, user=quote(user, safe=""), password=quote(password, safe=""))
    return found


def _with_secrets_named(address: Address, new_secrets: dict[str, str]) -> str:
    def named(purpose: str, value: str) -> str:
        new_secrets[name := secret_name(purpose)] = value
        return f"${{{name}}}"

    password = address.logins()[0][1]
    login = f"{address.user}:{named('camera_password', password)}@" if address.user or password else ""
    is_plain = _PLAIN_PATH.fullmatch(address.path)
    path = address.path if is_plain else address.path[0] + named("camera_path", address.path[1:])
    return f"{address.scheme}://{login}{address.host}{path}"
