"""From what the user typed to a list of files, each with a name for its clip."""

import os
from collections import Counter
from pathlib import Path

from oddsight.core.errors import InputError
from oddsight.formats.track_files import TRACK_SUFFIXES
from oddsight.formats.video import VIDEO_SUFFIXES


def is_track_file(path: Path) -> bool:
    return path.suffix.lower() in TRACK_SUFFIXES


def is_site_file(path: Path) -> bool:
    return path.suffix.lower() == ".toml"


def files_in(path: Path) -> list[Path]:
    """A folder gives its videos at any depth, or its track files if it has no video. Results are passed over."""
    if not path.is_dir():
        return [path]
    if _is_result(path):
        return [path / "tracks.parquet"]
    files = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if not (name[0] == "." or _is_result(Path(folder, name)))]
        files += [Path(folder, name) for name in names if name[0] != "."]
    files.sort()
    found = [file for file in files if file.suffix.lower() in VIDEO_SUFFIXES] or list(filter(is_track_file, files))
    if not found:
        raise InputError(f"{path}: no video or track file in this folder")
    return found


def _is_result(folder: Path) -> bool:
    """Only a folder with nothing but results: a user may also write them beside the footage."""
    if folder.name == "report-media":
        return True
    return (folder / "report.html").is_file() and not any(
        entry.suffix.lower() in VIDEO_SUFFIXES or (entry.is_dir() and entry.name != "report-media")
        for entry in folder.iterdir()
    )


def clip_names(paths: list[Path]) -> dict[Path, str]:
    """Each file's stem, with as much more of its path as tells it from the others."""
    choices = {}
    for path in paths:
        whole = path.absolute()
        stems = ["/".join([*whole.parent.parts[1:], whole.stem][-depth:]) for depth in range(1, len(whole.parts))]
        choices[path] = [*stems, whole.name, whole.as_posix()]
    uses = Counter(name for names in choices.values() for name in set(names))
    return {path: printable(next(name for name in names if uses[name] == 1)) for path, names in choices.items()}


def printable(name: str) -> str:
    """A file name may hold bytes that are not text."""
    return os.fsencode(name).decode(errors="backslashreplace")
