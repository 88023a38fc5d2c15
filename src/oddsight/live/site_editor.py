"""Changes to the site file while it is in use. Its comments stay, and a bad edit never replaces it."""

import shutil
import threading
import time
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from tomlkit.exceptions import TOMLKitError

from oddsight.core.errors import InputError, OddsightError
from oddsight.formats.atomic import staged_file
from oddsight.formats.site_file import SiteFile, parse_site, site_text
from oddsight.live.camera_plan import Plans
from oddsight.store.secrets import names_in, store_secrets, stored_secrets

_RETRY_S = 10.0
"""A refused edit is tried again this often, since a file that it names may have come."""
Edit = Callable[[str], str]
"""From the file's text to its new text."""


class SiteEditor:
    def __init__(
        self, site: SiteFile, check: Callable[[SiteFile], Plans], apply: Callable[[SiteFile, Plans], None]
    ) -> None:
        self._site, self._check, self._apply = site, check, apply
        self._lock, self._text = threading.Lock(), site_text(site.path)
        self.problem, self._refused_s = "", 0.0
        self._refused: str | None = None

    @property
    def document(self) -> dict[str, Any]:
        """What is in force, as it is written."""
        return tomllib.loads(self._text)

    def preview(self, edit: Edit) -> SiteFile:
        """What an edit would give. Nothing is saved."""
        return parse_site(_edited(self._text, edit), self._site.path)

    def change(self, edit: Edit, secrets: Mapping[str, str] | None = None) -> None:
        """`secrets` are new ones, which the edited text names as ${NAME}."""
        with self._lock:
            before = site_text(path := self._site.path)
            parse_site(before, path)  # Someone's unfinished edit is named, and not built upon.
            site, known = parse_site(text := _edited(before, edit), path), stored_secrets(self._site)
            try:
                store_secrets(site, known | dict(secrets or {}))
                plans = self._check(site)
                with staged_file(path.resolve()) as staging:
                    staging.write_text(text, encoding="utf-8")
                    shutil.copymode(path, staging)
            except BaseException:
                store_secrets(site, known)
                raise
            unused = names_in(before) - names_in(text)
            store_secrets(site, {name: value for name, value in stored_secrets(site).items() if name not in unused})
            self._adopt(text, site, plans)

    def reload(self) -> None:
        """Take up what someone has changed by hand, if it is sound."""
        with self._lock:
            try:
                if (text := site_text(self._site.path)) == self._text:
                    self.problem, self._refused = "", None
                elif text != self._refused or time.monotonic() - self._refused_s > _RETRY_S:
                    self._refused, self._refused_s = text, time.monotonic()
                    site = parse_site(text, self._site.path)
                    self._adopt(text, site, self._check(site))
            except (OddsightError, OSError) as error:
                self.problem = f"{error}. The last sound version stays in force"

    def _adopt(self, text: str, site: SiteFile, plans: Plans) -> None:
        self._apply(site, plans)
        self._text, self.problem = text, ""


def _edited(text: str, edit: Edit) -> str:
    try:
        return edit(text)
    except (TOMLKitError, tomllib.TOMLDecodeError, TypeError, RecursionError) as error:
        raise InputError(f"that cannot be written in the site file ({error})") from error
