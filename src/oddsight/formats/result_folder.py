"""A result folder records what Oddsight wrote there. Nothing else in it is ever replaced or removed."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from oddsight.core.errors import InputError
from oddsight.formats.atomic import file_names, staged_folder
from oddsight.formats.checksums import checksum_of, is_unchanged
from oddsight.formats.own_files import RESULT_FILES, is_scan_store, result_files_by_contents

RECORD = ".oddsight-result.json"
MEDIA = "report-media"


class ResultFolder:
    """`scan` and `flows` may share one. Each replaces its own earlier files, and the report."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self._command = path, command

    def planned_files(self) -> list[Path]:
        """Those that the result would write or remove, as far as is known beforehand."""
        names = [*RESULT_FILES.get(self._command, {}), *self._replaced(own_files(self.path))]
        return [self.path / name for name in names]

    def require_room(self) -> None:
        """Refuse, before any long work, if a file of the user's has a name that the result needs."""
        self._require_free(RESULT_FILES.get(self._command, {}), own_files(self.path))

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give a folder to fill, which replaces the earlier result only if the block ends well."""
        with staged_folder(self.path, self._record) as staging:
            yield staging

    def _record(self, staging: Path) -> list[str]:
        """Write the record of the staged files, and return the names of those that they replace."""
        earlier, names = own_files(self.path), file_names(staging)
        self._require_free(names, earlier)
        replaced = {*self._replaced(earlier), *names}
        files = {name: {"command": self._command, **checksum_of(staging / name)} for name in names}
        for name in earlier.keys() - replaced:
            files[name] = {"command": earlier[name], **checksum_of(self.path / name)}
        (staging / RECORD).write_text(json.dumps({"files": files}, indent=1))
        return [*sorted(replaced), RECORD]

    def _replaced(self, earlier: dict[str, str]) -> list[str]:
        has_report = self._command in RESULT_FILES
        return [
            name
            for name, command in earlier.items()
            if command == self._command or (has_report and name.startswith(("report.html", f"{MEDIA}/")))
        ]

    def _require_free(self, names: Iterable[str], earlier: dict[str, str]) -> None:
        recorded, faults = _recorded(self.path) or {}, []
        for name in names:
            folders = [self.path / folder for folder in PurePosixPath(name).parents]
            blocking = [folder for folder in folders if os.path.lexists(folder) and not folder.is_dir()]
            if os.path.lexists(self.path / name) and name not in earlier:
                blocking.append(self.path / name)
            cause = "it has been changed since Oddsight wrote it" if name in recorded else "Oddsight did not write it"
            faults += [
                f"{path}: {cause}, so it is not replaced; move it, or choose another output" for path in blocking
            ]
        if faults:
            raise InputError("\n".join(dict.fromkeys(faults)))


def own_files(folder: Path) -> dict[str, str]:
    """The command that wrote each file of the folder that is still as Oddsight left it."""
    recorded = _recorded(folder)
    if recorded is None:
        return result_files_by_contents(folder)
    own = {name: entry["command"] for name, entry in recorded.items() if is_unchanged(folder / name, entry)}
    # Reviewing changes the store, and the next scan carries that work over.
    return own | ({"store.db": "scan"} if is_scan_store(folder / "store.db") else {})


def _recorded(folder: Path) -> dict[str, Any] | None:
    """None if the record is missing or damaged. A record from someone else must not reach outside its folder."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return {
            name: {key: entry[key] for key in ("command", "bytes", "modified_ns", "sha256")}
            for name, entry in json.loads((folder / RECORD).read_bytes())["files"].items()
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return None
