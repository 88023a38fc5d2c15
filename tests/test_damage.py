"""Damage heals, or is named."""

import os
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scenes import crowd, film, saved
from servers import Hub, until

import oddsight
from oddsight.formats import atomic
from oddsight.formats.cache import CacheEntry, trim_cache
from oddsight.networks import catalogue, hub
from oddsight.networks.detectors import Detector


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def zero_the_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : 3 * len(content) // 4] = bytes(3 * len(content) // 4 - len(content) // 2)
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [truncate, zero_the_middle, Path.unlink])
@pytest.mark.parametrize("name", ["a.bin", "checksums.json"])
def test_a_damaged_cache_entry_is_made_again(tmp_path, monkeypatch, damage, name):
    monkeypatch.setenv("ODDSIGHT_CACHE", str(tmp_path))
    made = []

    def get():
        return CacheEntry("tracks", "key").get(lambda folder: made.append((folder / "a.bin").write_bytes(b"x" * 99)))

    damage(get() and get() / name)
    assert (get() / "a.bin").read_bytes() == b"x" * 99 and len(made) == 2


@pytest.mark.long
def test_a_run_heals_every_truncated_file_of_its_cache(street, tmp_path, process):
    video, env = film(tmp_path / "a.mp4", street.frames[:20]), os.environ | {"ODDSIGHT_CACHE": str(tmp_path / "cache")}
    converted = Detector(
        catalogue.DETECTOR.name
    ).network.converted()  # Converting it once, after the damage, is enough.
    shutil.copytree(converted, tmp_path / "cache/networks" / converted.name)
    for name in ("before", "after"):
        for command in (["track", video, "-o", f"{name}.parquet"], ["flows", f"{name}.parquet", "-o", name]):
            run = process(*command, env=env, cwd=tmp_path)
            assert "Traceback" not in run.communicate()[1] and run.returncode == 0
        files = [path for path in (tmp_path / "cache").rglob("*") if path.is_file() and path.name != "checksums.json"]
        assert {".bin", ".blob", ".parquet", ".nbi"} <= {path.suffix for path in files}
        for path in files:
            truncate(path)
    assert_frame_equal(*(pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("before", "after")))


def test_a_download_is_pinned_outlasts_a_server_error_and_is_fetched_again_if_damaged(tmp_path):
    entry, files = catalogue.FAST_BACKBONE, {"config.json": b'{"layers": 18}', "model.safetensors": b"weights" * 999}
    env = os.environ | {"HF_HUB_CACHE": str(tmp_path), "ODDSIGHT_MODELS": str(tmp_path / "models")}
    env["HF_HUB_ETAG_TIMEOUT"] = "999999999"  # As people write "wait for ever".
    code = f"from oddsight.networks import hub; print(hub.fetch({entry.name!r}))"

    with Hub(entry.revision, files) as server:
        for _ in ("first", "after the damage"):
            said = subprocess.check_output(
                [sys.executable, "-c", code], env=env | {"HF_ENDPOINT": server.url}, text=True
            )
            folder = Path(said.strip())
            assert {path.name: path.read_bytes() for path in folder.iterdir()} == files
            truncate(folder / "config.json")
            zero_the_middle(folder / "model.safetensors")
    assert all(one.revision for one in catalogue.NETWORKS if "/" in one.name)


def test_a_damaged_network_in_the_users_folder_is_named(walk, tmp_path):
    truncate(shutil.copytree(hub.fetch(catalogue.DETECTOR.name), tmp_path / "detr") / "model.safetensors")
    with pytest.raises(oddsight.InputError, match=r"detr: .*damaged"):
        oddsight.track(walk, detector=tmp_path / "detr")


def test_the_cache_keeps_to_its_limit_and_evicts_only_its_own_oldest(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDSIGHT_CACHE", str(tmp_path))
    monkeypatch.setenv("ODDSIGHT_CACHE_GB", "0.00035")
    entries = [CacheEntry(kind, str(at)) for at, kind in enumerate(["networks", "networks", *["tracks"] * 3])]
    for entry, days in zip(entries, (99, 9, 3, 2, 1), strict=True):
        entry.get(lambda folder: (folder / "a").write_bytes(bytes(100_000)))
        os.utime(entry.folder, (time.time() - 86_400 * days,) * 2)
    (tmp_path / "tracks/mine.parquet").write_bytes(bytes(1_000_000))
    assert entries[2].is_whole()
    oddsight.track(saved(tmp_path / "a.csv", crowd(1)))
    assert [entry.folder.exists() for entry in entries] == [False, True, True, False, True]
    assert (tmp_path / "tracks/mine.parquet").exists()
    monkeypatch.setenv("ODDSIGHT_CACHE_GB", "lots")
    with pytest.raises(oddsight.InputError, match="ODDSIGHT_CACHE_GB"):
        trim_cache()


@pytest.mark.parametrize("package", ["core", "geometry", "formats", "detection", "tracking", "analysers"])
def test_the_track_cache_goes_by_all_the_code_that_tracks(tmp_path, monkeypatch, package):
    from oddsight.pipeline import video_cache

    monkeypatch.setattr(video_cache, "_PACKAGE", shutil.copytree(video_cache._PACKAGE, tmp_path / "oddsight"))
    before = video_cache.source_digest.__wrapped__()
    (tmp_path / "oddsight" / package / "__init__.py").write_text("changed = True")
    assert video_cache.source_digest.__wrapped__() != before


def test_zeroed_arrays_are_refused_by_their_checksum(tmp_path):
    tracks = saved(tmp_path / "a.parquet", crowd(20))
    zero_the_middle(oddsight.learn(tracks, tmp_path / "model") / "arrays.safetensors")
    with pytest.raises(oddsight.InputError, match="does not match its checksum"):
        oddsight.scan(tracks, model=tmp_path / "model")


def test_the_next_run_clears_what_a_kill_left_and_not_what_is_in_use(tmp_path, process):
    tracks, out = saved(tmp_path / "a.parquet", crowd(10)), tmp_path / "out"
    stall = "import time, oddsight.report.scan_page as page; page.write_page = lambda *_, **__: time.sleep(99)"
    run = process("scan", tracks, "-o", out, before=stall)
    (unfinished, *_) = until(lambda: list(out.glob(".unfinished-*/new/report-media/*.jpg")))
    oddsight.scan(tracks, out)
    assert unfinished.exists()
    run.kill()
    run.wait()
    oddsight.scan(tracks, out, privacy="blur")
    assert not list(out.glob(".unfinished-*"))


@pytest.mark.parametrize("moves", range(1, 6))
@pytest.mark.slow
def test_a_kill_while_a_model_is_swapped_leaves_a_whole_one(tmp_path, process, moves):
    tracks = saved(tmp_path / "a.parquet", crowd(5))
    model = oddsight.learn(tracks, tmp_path / "model")
    kill = f"""import itertools, os, {atomic.__name__} as atomic
move, count = atomic._move, itertools.count(1)
atomic._move = lambda *paths: (move(*paths), next(count) == {moves} and os._exit(9))"""
    assert process("learn", tracks, "--model", model, "-o", model, before=kill).wait() == 9
    assert len(oddsight.scan(tracks, model=model).tracks) == 400
    assert not list(model.glob(".unfinished-*"))


def test_a_few_rows_over_millions_of_frames_stay_small(tmp_path):
    frames = [0, 1, 49_000_000, 49_000_001]
    rows = pl.DataFrame({"id": [1, 1, 2, 2], "frame": frames, "x": [0.0, 0.05] * 2, "y": 0.0})
    result = oddsight.scan(saved(tmp_path / "a.csv", rows), tmp_path / "out", fps=25)
    assert set(frames) <= set(result.frames["frame"]) and len(result.frames) < 2000
    assert result.frames["t"].to_numpy() == pytest.approx(result.frames["frame"].to_numpy() / 25)
    assert "22.7 days" in result.report.read_text()
    assert_frame_equal(oddsight.scan(tmp_path / "out").frames, result.frames)


def test_routes_need_no_cache_that_can_be_written(tmp_path, process):
    (tmp_path / "home").touch()
    env = os.environ | {"ODDSIGHT_CACHE": str(tmp_path / "home/cache"), "NUMBA_CACHE_DIR": str(tmp_path / "home/numba")}
    run = process("flows", saved(tmp_path / "a.csv", crowd(5)), "-o", tmp_path / "out", env=env)
    assert "1 route" in run.communicate()[0]


def test_the_version(cli):
    assert cli("--version").output == f"oddsight {version('oddsight')}\n"
