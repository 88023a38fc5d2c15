"""What ${NAME} stands for in a site file: a variable of the environment, or a secret that was typed on the page."""

import json
import os
import re
from pathlib import Path
from urllib.parse import quote

from oddsight.core.errors import SettingError
from oddsight.formats.atomic import staged_file
from oddsight.formats.site_file import SiteFile

_NAME = re.compile(r"\$\{(\w+)\}")


def state_folder(site: SiteFile) -> Path:
    return site.path.absolute().parent / site.site.watch.state.expanduser()


def _path(site: SiteFile) -> Path:
    return state_folder(site) / "secrets.json"


def stored_secrets(site: SiteFile) -> dict[str, str]:
    try:
        return dict(json.loads(_path(site).read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise SettingError(f"{_path(site)}: it cannot be read ({type(error).__name__})") from None


def store_secrets(site: SiteFile, secrets: dict[str, str]) -> None:
    if secrets != stored_secrets(site):
        with staged_file(_path(site)) as staging:
            staging.touch(0o600)
            staging.write_text(json.dumps(secrets, indent=1))


def names_in(text: str) -> set[str]:
    return set(_NAME.findall(text))


def expanded(text: str, site: SiteFile, key: str) -> str:
    """With the value of each ${NAME}. One that stands as a URL's user or password is quoted."""

    def value(match: re.Match[str]) -> str:
        found = os.environ[match[1]] if match[1] in os.environ else stored_secrets(site).get(match[1])
        if found is None:
            raise SettingError(f"{site.path}: {key}: the environment variable {match[1]} is not set")
        in_login = re.search(r"://[^/@]*$", text[: match.start()]) and re.match(r"[^/]*@", text[match.end() :])
        return quote(found, safe="") if in_login else found

    return _NAME.sub(value, text)
