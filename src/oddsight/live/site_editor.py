"""Changes to the site file while it is in use. Its comments stay, and a bad edit never replaces it."""

import hashlib
import shutil
import threading
from collections.abc import Callable, MutableMapping
from typing import Any

import tomlkit

from oddsight.core.errors import InputError
from oddsight.formats.atomic import staged_file
from oddsight.formats.site_file import SiteFile, parse_site, site_text

EDITABLE = ("zones", "lines", "size", "alerts_per_day")
POINTS = ("image", "world")


class Outdated(InputError):
    """Someone else has changed the file meanwhile."""


def _version(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


class SiteEditor:
    def __init__(self, site: SiteFile, check: Callable[[SiteFile], None], apply: Callable[[SiteFile], None]) -> None:
        self._path, self._check, self._apply = site.path, check, apply
        self._lock, self._text = threading.Lock(), site_text(site.path)
        self.problem = ""

    def drawing(self, camera: str) -> dict[str, Any]:
        """A camera's editable keys as they are written. Its source is not among them."""
        text = self._text
        entry = tomlkit.parse(text).unwrap()["cameras"][camera]
        points = {key: entry.get("ground", {}).get(key, []) for key in POINTS}
        return (
            {"version": _version(text), "zones": {}, "lines": {}}
            | {key: entry[key] for key in EDITABLE if key in entry}
            | points
        )

    def change(self, camera: str, version: str, changes: dict[str, Any]) -> None:
        with self._lock:
            if version != _version(text := site_text(self._path)):
                raise Outdated("the site file has changed since this was loaded")
            document: Any = tomlkit.parse(text)
            try:
                for key, value in changes.items():
                    if key in POINTS and (value or "ground" in document["cameras"][camera]):
                        document["cameras"][camera].setdefault("ground", {})
                        _put(document["cameras"][camera]["ground"], key, value)
                    elif key in EDITABLE:
                        _put(document["cameras"][camera], key, value)
                text = tomlkit.dumps(document)
            except (tomlkit.exceptions.TOMLKitError, TypeError, RecursionError) as error:
                raise InputError(f"that cannot be written in the site file ({error})") from error
            self._check(site := parse_site(text, self._path))
            target = self._path.resolve()
            with staged_file(target) as staging:
                staging.write_text(text, encoding="utf-8")
                shutil.copymode(target, staging)
            self._adopt(text, site)

    def reload(self) -> None:
        """Take up what someone has changed by hand, if it is sound."""
        with self._lock:
            try:
                if (text := site_text(self._path)) != self._text:
                    self._check(site := parse_site(text, self._path))
                    self._adopt(text, site)
                self.problem = ""
            except InputError as error:
                self.problem = f"{error}. The last sound version stays in force"

    def _adopt(self, text: str, site: SiteFile) -> None:
        self._text = text
        self._apply(site)


def _put(table: MutableMapping[str, Any], key: str, value: Any) -> None:
    """Touch only what differs."""
    if value is None or value in ([], {}):
        table.pop(key, None)
    elif isinstance(value, dict) and isinstance(table.get(key), MutableMapping):
        for inner in {*table[key], *value}:
            _put(table[key], inner, value.get(inner))
    elif table.get(key) != value:
        table[key] = value
