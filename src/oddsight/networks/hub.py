"""Where a pretrained network's files come from: the user's folder, or the hub at a pinned revision."""

import hashlib
import os
import re
import time
from pathlib import Path

import platformdirs
lazy from huggingface_hub import constants, snapshot_download, try_to_load_from_cache
lazy from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from oddsight.core.errors import OddsightError, SettingError
from oddsight.formats.checksums import sha256_of
from oddsight.networks.catalogue import REVISIONS

_RETRY_AFTER_S = (1, 4, 15)
_LONGEST_TIMEOUT_S = 2_000_000
"""The client's connections overflow at 2**31 ms, and people set a huge timeout to mean that there is none."""


def models_folder() -> Path:
    return Path(os.environ.get("ODDSIGHT_MODELS") or platformdirs.user_data_path("oddsight") / "models")


def is_at_hand(name: str) -> bool:
    cached = try_to_load_from_cache(name, "model.safetensors", revision=REVISIONS.get(name))
    return (models_folder() / name).is_dir() or isinstance(cached, str)


def fetch(name: str) -> Path:
    """The folder of a transformers model. A download that has since been damaged is made again."""
    for folder in (Path(name), models_folder() / name):
        if folder.is_dir():
            return folder
    folder = _download(name, ["*.json", "*.txt", "*.safetensors"])
    if damaged := [file.name for file in folder.iterdir() if _is_damaged(file)]:
        _download(name, damaged, again=True)
    return folder


def _download(name: str, patterns: list[str], again: bool = False) -> Path:
    revision = REVISIONS.get(name)
    try:
        return _snapshot(name, revision, patterns, again)
    except HFValidationError as error:
        raise SettingError(f"{name}: no such model file or folder") from error
    except Exception as error:
        command = f"hf download {name} --local-dir FOLDER/{name}" + (f" --revision {revision}" if revision else "")
        raise OddsightError(
            f"could not download {name} from huggingface.co ({type(error).__name__}). Check the name and the "
            f"connection, or run `{command}` elsewhere and set ODDSIGHT_MODELS to that FOLDER"
        ) from error


def _snapshot(name: str, revision: str | None, patterns: list[str], again: bool) -> Path:
    """The hub's client retries a broken connection, but not a server's error while it sends a file."""
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT_S)
    constants.HF_HUB_DOWNLOAD_TIMEOUT = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, _LONGEST_TIMEOUT_S)
    waits_s = list(_RETRY_AFTER_S)
    while True:
        try:
            return Path(snapshot_download(name, revision=revision, allow_patterns=patterns, force_download=again))
        except HfHubHTTPError as error:
            if not (error.response.is_server_error and waits_s):
                raise
        time.sleep(waits_s.pop(0))


def _is_damaged(file: Path) -> bool:
    """The hub's cache links each file to a blob, which is named by its SHA-256 if large, and else by its Git hash."""
    blob = file.readlink().name if file.is_symlink() else ""
    if re.fullmatch(r"[0-9a-f]{64}", blob):
        return sha256_of(file) != blob
    if re.fullmatch(r"[0-9a-f]{40}", blob):
        content = file.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() != blob
    return False
