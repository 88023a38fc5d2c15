"""The `track` verb."""

from pathlib import Path
from typing import Unpack

from oddsight.api.options import AnyPath, Paths, ReadingChoices, opened_reading, output_path, path_list
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.tracks import Tracks
from oddsight.formats.atomic import staged_file
from oddsight.formats.track_files import WRITTEN_SUFFIXES, all_tracks, write_tracks
from oddsight.pipeline import footage
from oddsight.pipeline.inputs import files_in


def track(
    inputs: Paths,
    output: AnyPath | None = None,
    *,
    causal: bool = False,
    listener: Listener | None = None,
    returning: bool = True,
    **choices: Unpack[ReadingChoices],
) -> Tracks:
    """Follow the people, cycles, vehicles and bags in videos. `output` ends in .parquet, .csv or .txt (MOT).

    With `returning` false the rows only go to `output`, which spares the memory for them.
    """
    paths = path_list(inputs)
    target = None if output is None else _checked(output_path(output, paths, folder=False), paths)
    with opened_reading(choices, causal) as reading:
        recordings = footage.load(paths, reading, listener or Listener()).shelved
    if target:
        with staged_file(target) as staging:
            write_tracks(recordings, staging)
    return (all_tracks(recordings) if returning else all_tracks(recordings).clear()).collect()


def _checked(target: Path, paths: list[Path]) -> Path:
    if target.suffix.lower() not in WRITTEN_SUFFIXES:
        raise InputError(f"{target}: the output must end in {', '.join(WRITTEN_SUFFIXES)}")
    if target.suffix.lower() == ".txt" and sum(len(files_in(path)) for path in paths) > 1:
        raise InputError(f"{target}: MOT text holds one video; write .parquet or .csv for several")
    return target
