"""What each released format version wrote must open in every later release. Add folders here; never rewrite one."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import oddsight

VERSIONS = sorted(Path(__file__).parent.glob("stored/*"))


@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_track_file_opens_whole(version):
    assert_frame_equal(oddsight.track(version / "tracks.parquet"), pl.read_parquet(version / "tracks.parquet"))


@pytest.mark.parametrize("method", ["density", "tsgad", "track-vae", "dcmu"])
@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_model_still_finds_the_odd_one(version, method):
    assert oddsight.scan(version / "tracks.parquet", model=version / method).trajectories["track"][0] == 999
