"""A real Dask scheduler with two worker processes gives what one process gives."""

import shutil
import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scenes
from polars.testing import assert_frame_equal
from servers import Dask, free_port, until

import oddsight
from oddsight.formats import tables
from oddsight.pipeline import video_jobs, workers


@pytest.fixture(scope="module")
def dask():
    with Dask(2) as cluster:
        yield cluster


@pytest.mark.slow
def test_track_files_split_by_track(dask, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 4000)
    runner = scenes.walker(999, 100, (30, 320), (300, 0), seconds=2)
    crowds = [
        pl.concat([scenes.crowd(seed=seed), runner]).with_columns(camera=pl.lit(name)) for seed, name in enumerate("ab")
    ]
    path = scenes.saved(tmp_path / "tracks.parquet", *crowds)
    models = [
        oddsight.learn(path, tmp_path / name, cluster=cluster) for name, cluster in (("l", None), ("c", dask.address))
    ]
    assert len({(model / "arrays.safetensors").read_bytes() for model in models}) == 1
    for options in ({}, {"causal": True}, {"model": models[0]}):
        local, spread = (oddsight.scan(path, cluster=cluster, **options) for cluster in (None, dask.address))
        assert local.events == spread.events and ("model" in options or len(local.events) >= 2)
        assert_frame_equal(local.frames, spread.frames)
        assert_frame_equal(local.tracks, spread.tracks)
    assert_frame_equal(
        oddsight.flows(path).routes, oddsight.flows(path, tmp_path / "flows", cluster=dask.address).routes
    )


@pytest.mark.long
def test_a_long_video_is_split_and_stitched_though_a_worker_is_killed(dask, street, tmp_path, monkeypatch, cache):
    walk = [street.with_people((x, 400)) for x in np.linspace(100, 700, 80)]
    video = scenes.film(tmp_path / "long.mp4", walk + [street.with_flames(seed) for seed in range(40)])
    monkeypatch.setattr(video_jobs, "PIPELINE", replace(video_jobs.PIPELINE, split_over_s=5, longest_part_s=3))
    local = oddsight.scan(video)
    assert local.tracks["track"].n_unique() == 1 and local.frames["frame"].to_list() == list(range(120))
    assert [event.kind for event in local.events] == ["fire"]
    shutil.rmtree(cache / "tracks")

    def kill():
        until(lambda: all(dask.client.processing().values()))
        dask.workers[0].kill()

    (killer := threading.Thread(target=kill)).start()
    spread = oddsight.scan(video, tmp_path / "out", cluster=dask.address)
    killer.join()
    assert dask.workers[0].poll() is not None and spread.events == local.events
    assert_frame_equal(local.tracks, spread.tracks)


def test_no_scheduler_is_one_line(walk, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_S", 0.3)
    result = cli("track", walk, "-o", tmp_path / "t.csv", "--cluster", f"tcp://127.0.0.1:{free_port()}")
    assert (result.exit_code, "no Dask scheduler answers" in result.output) == (1, True)
