"""Results appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import polars as pl


def cache_folder(kind: str) -> Path:
    root = Path(os.environ.get("ODDSIGHT_CACHE") or platformdirs.user_cache_dir("oddsight"))
    root.mkdir(mode=0o700, parents=True, exist_ok=True)  # Cached tracks tell who was where.
    (root / kind).mkdir(exist_ok=True)
    return root / kind


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Polars' Parquet writer reports a full disk as a fault of the file. Make it the `OSError` that it is."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        if cause := str(error).partition("IO error: ")[2]:
            raise OSError(f"{place}: {cause}") from error
        raise


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=parent) as folder, writing(parent):
        yield Path(folder)


@contextmanager
def staged_file(target: Path) -> Iterator[Path]:
    """Give a path to write; it replaces `target` only if the block ends well."""
    with _scratch(target.parent) as scratch:
        yield scratch / target.name
        (scratch / target.name).replace(target)


@contextmanager
def staged_folder(target: Path) -> Iterator[Path]:
    """Give a folder to fill; its entries replace their namesakes in `target` only if the block ends well.

    Other entries of `target` are the user's, and stay.
    """
    with _scratch(target) as scratch:
        new, old = scratch / "new", scratch / "old"
        new.mkdir()
        old.mkdir()
        yield new
        names = sorted(entry.name for entry in new.iterdir())
        try:
            # Every old entry leaves before a new one arrives, so that two runs never mix.
            for name in names:
                if (target / name).exists():
                    (target / name).rename(old / name)
            for name in names:
                (new / name).rename(target / name)
        except BaseException:
            for name in names:
                if not (new / name).exists():
                    shutil.move(target / name, new / name)
                if (old / name).exists():
                    (old / name).rename(target / name)
            raise
