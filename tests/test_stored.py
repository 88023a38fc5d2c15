"""What each released format version wrote must open in every later release. Add folders here; never rewrite one."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scenes import crowd
from stored import make_cgru

import oddsight
from oddsight.analysers.actions.taught import networks
from oddsight.formats.model_folder import write_model
from oddsight.store.accounts import Accounts
from oddsight.store.database import Database
from oddsight.store.events import Events, Filter
from oddsight.store.reviews import Reviews

STORED = Path(__file__).with_name("stored")
VERSIONS = sorted(path.parent for path in STORED.glob("*/tracks.parquet"))


@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_track_file_opens_whole(version):
    assert_frame_equal(oddsight.track(version / "tracks.parquet"), pl.read_parquet(version / "tracks.parquet"))


@pytest.mark.parametrize("method", ["density", "tsgad", "track-vae", "dcmu"])
@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_a_stored_model_still_finds_the_odd_one(version, method):
    assert oddsight.scan(version / "tracks.parquet", model=version / method).trajectories["track"][0] == 999


@pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)
def test_learn_adds_a_camera_to_a_stored_model_and_keeps_the_old_one(version, tmp_path):
    tracks = version / "tracks.parquet"
    model = oddsight.learn(crowd(20), tmp_path / "model", model=version / "density", camera="new")
    cameras = json.loads((model / "model.json").read_text())["cameras"]
    assert [camera["name"] for camera in cameras] == ["street", "new"]
    before, after = (
        oddsight.scan(tracks, model=one).trajectories.row(0, named=True) for one in (version / "density", model)
    )
    assert after["track"] == 999 and after["score"] == pytest.approx(before["score"], rel=0.1)


@pytest.mark.parametrize("store", sorted(STORED.glob("*/store.db")), ids=lambda path: path.parent.name)
def test_a_store_opens_whole(store, tmp_path):
    database = Database(Path(shutil.copy(store, tmp_path)))
    events = Events(database, "local")
    assert [event["review"] for event in events.page(Filter(), 9, None)[0]] == ["dismissed", "confirmed"]
    assert len(Reviews(database).suppressions()) == 1 and Accounts(database).verified("admin", "a password for tests")
    (tmp_path / "site.toml").write_text('watch.state = "."')
    assert oddsight.track(tmp_path / "site.toml")["track"].n_unique() == 3


@pytest.mark.parametrize("model", sorted(STORED.glob("*/xclip")), ids=lambda path: path.parent.name)
def test_a_stored_recogniser_opens(model, walk):
    assert oddsight.recognize(walk, model=model)["label"].to_list() == ["normal"]


@pytest.mark.parametrize("architecture", ["resnet18", "resnet50", "vgg11"])
def test_a_stored_cgru_gives_the_logits_that_it_gave(architecture, tmp_path):
    noted = json.loads((STORED / "0.2-cgru.json").read_text())[architecture]
    facts = {"method": "cgru", "architecture": architecture, "classes": ["a", "b", "c"], "settings": make_cgru.SETTINGS}
    write_model(tmp_path / "model", facts, make_cgru.seeded_weights(noted["shapes"]))
    network = networks.restored(tmp_path / "model")[0]
    assert network(make_cgru.CLIP).tolist() == pytest.approx(noted["logits"], abs=1e-4)
