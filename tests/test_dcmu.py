import cv2
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scenes import crowd, saved, walker

import oddsight
from oddsight.analysers.trajectory.dcmu.central_path import with_central_path
from oddsight.analysers.trajectory.dcmu.irregularity import divergence
from oddsight.analysers.trajectory.dcmu.recalibration import Recalibration
from oddsight.api.options import reading_from
from oddsight.core.forecast import Forecast, displaced
from oddsight.core.listener import Listener
from oddsight.core.tracks import chunks
from oddsight.learning.history import History
from oddsight.learning.regions import region_levels
from oddsight.pipeline import footage
from oddsight.pipeline.models import load_model
from oddsight.workflows.scan import scan_recording

QUICK = {"effort": 0.25}
ZONE = "[cameras.a.zones.track]\npolygon = [[500, 250], [700, 250], [700, 400], [500, 400]]\napproach_chance = 0.6\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dcmu")
    return oddsight.learn(saved(folder / "a.parquet", crowd(150)), folder / "model", method="dcmu", settings=QUICK)


@pytest.mark.slow
def test_forecasts_follow_the_contract_and_beat_constant_velocity(tmp_path, model, cli, page):
    truth = saved(tmp_path / "a.parquet", crowd(20, 1))
    assert cli("forecast", truth, "--model", model, "-o", tmp_path / "f.parquet").exit_code == 0
    rows = pl.read_parquet(tmp_path / "f.parquet")
    assert len(rows) == 20 * 76 * 20
    assert rows.group_by("track", "frame").agg(pl.col("weight").sum())["weight"].to_numpy() == pytest.approx(
        1, abs=1e-5
    )
    assert (np.shape(rows["path"][0].to_list()), np.shape(rows["covariance"][0].to_list())) == ((12, 2), (12, 3))
    metrics = oddsight.evaluate(tmp_path / "f.parquet", truth, plot=tmp_path / "plot.svg")
    assert metrics["windows"] == 20 * 4 and metrics["min_fde"] < metrics["constant_velocity_fde"]
    page.goto((tmp_path / "plot.svg").as_uri())
    assert page.locator("path").count() == 2


@settings(max_examples=4)
@given(st.floats(3, 15))
def test_removing_later_rows_changes_no_forecast(tmp_path_factory, model, cut_s):
    path, rows = tmp_path_factory.mktemp("cut") / "a.parquet", crowd(6, 1)
    before = oddsight.forecast(saved(path, rows.filter(pl.col("t") < cut_s)), model=model)
    after = oddsight.forecast(saved(path, rows), model=model).filter(pl.col("t") < cut_s)
    assert_frame_equal(before, after, abs_tol=1e-3)


def wanderers(step_spread):
    """Forty people in turn, each with 30 steps of 0.4 s."""
    x, y = np.random.default_rng(0).normal((0.5, 0), step_spread, (40, 30, 2)).cumsum(axis=1).reshape(-1, 2).T
    track, step = np.divmod(np.arange(1200), 30)
    return pl.DataFrame({"track": track, "t": 0.4 * (5 * track + step), "x": x, "y": y}).sort("t", "track")


def recalibrated(rows, chunk_rows):
    """Forecasts of five steps that take the spread of a step to be 0.1, with the factor that each was given."""
    history, recalibration, factors = History(5), Recalibration(1, 5, 1.0), []
    steps = np.arange(1, 6)[:, None]
    for chunk in chunks(rows, chunk_rows):
        count = len(chunk)
        paths = chunk.select("x", "y").to_numpy()[:, None, None] + steps * (0.5, 0)
        covariances = np.tile(0.01 * steps * (1, 0, 1), (count, 1, 1, 1))
        forecast = Forecast(np.arange(count), np.ones(count), np.ones((count, 1)), paths, covariances, 0.4, True)
        widened = recalibration.update(forecast, history.update(chunk), np.ones(count, bool))
        factors.append(widened.covariances[:, 0, :, 0] / covariances[:, 0, :, 0])
    return np.concatenate(factors)


@pytest.mark.parametrize("ratio", [0.5, 1, 2.5])
def test_regions_come_to_fit_a_new_scene_however_it_is_chunked(ratio):
    factors = recalibrated(wanderers(0.1 * ratio), 10**6)
    assert factors[0] == pytest.approx(1)
    assert factors[-1] == pytest.approx(ratio**2, rel=0.6)
    assert recalibrated(wanderers(0.1 * ratio), 37) == pytest.approx(factors)


def test_the_first_path_goes_with_the_bulk_of_the_modes_and_the_others_stay():
    paths = np.array([[[[0.0, 9]], [[5, 0.1]], [[5, 0]], [[5, -0.1]]]])
    found = with_central_path(np.array([[0.31, 0.23, 0.23, 0.23]]), paths, np.full((1, 4, 1, 3), 0.01))
    assert found[0, 0, 0] == pytest.approx((5, 0), abs=0.25)
    assert np.array_equal(found[:, 1:], paths[:, 1:])


def test_a_short_and_fast_first_recording_does_not_set_the_unit(tmp_path):
    slow = wanderers(0.1).with_columns(camera=pl.lit("b"))
    fast = slow.head(60).with_columns(pl.col("x") * 4, camera=pl.lit("a"))
    model = oddsight.learn(pl.concat([fast, slow]), tmp_path / "model", method="dcmu", settings={"effort": 0.005})
    assert load_model(model, {}).model.state()[0]["frame"]["unit"] == 1


def test_a_turned_scene_gives_a_turned_forecast(tmp_path):
    def in_metres(rows, angle=0.0):
        x, y, cos, sin = pl.col("x1") / 60, pl.col("y2") / 60, np.cos(angle), np.sin(angle)
        return rows.select("track", "t", x=cos * x - sin * y, y=sin * x + cos * y).with_columns(
            camera=pl.lit(f"{angle}")
        )

    choices = {"effort": 0.02, "modes": 1, "seen": 4, "ahead": 3}
    model = oddsight.learn(
        saved(tmp_path / "a.csv", in_metres(crowd(10))), tmp_path / "m", method="dcmu", settings=choices
    )
    plain, turned = (
        oddsight.forecast(saved(tmp_path / "a.csv", in_metres(crowd(3), angle)), model=model) for angle in (1e-9, 0.7)
    )
    turn = np.array([[np.cos(0.7), -np.sin(0.7)], [np.sin(0.7), np.cos(0.7)]])
    assert np.array(turned["path"].to_list()) == pytest.approx(np.array(plain["path"].to_list()) @ turn.T, abs=1e-3)
    one, other = (np.array(rows["covariance"].to_list())[..., [[0, 1], [1, 2]]] for rows in (plain, turned))
    assert other == pytest.approx(turn @ one @ turn.T, abs=1e-4)


@pytest.mark.slow
def test_a_swerve_and_a_runner_are_irregular_and_the_clip_shows_the_cone(tmp_path, model):
    zigzag = 70 * (pl.col("t") > 14) * (6 * (pl.col("t") - 14)).sin()
    swerver = walker(998, 10, (30, 320), (80, 0)).with_columns(pl.col("y1", "y2") + zigzag)
    path = saved(tmp_path / "a.parquet", crowd(25, 1), swerver, walker(999, 40, (30, 320), (280, 0), 2.5))
    result = oddsight.scan(path, tmp_path / "out", model=model, alerts_per_day=50)
    assert [event.tracks for event in result.events] == [[998], [999]]
    assert "suddenly changed speed or direction" in result.events[0].reason
    blue, _, red = cv2.imread(tmp_path / f"out/report-media/{result.events[0].id}.jpg").astype(int).T
    assert (blue - red > 70).sum() > 100


def test_a_zone_warns_before_anyone_enters(tmp_path, model):
    (tmp_path / "site.toml").write_text(ZONE)
    path = saved(tmp_path / "a.parquet", walker(1, 0, (30, 320), (80, 0), 5.5), walker(2, 30, (30, 520), (80, 0)))
    (event,) = oddsight.scan(path, model=model, site=tmp_path / "site.toml").events
    assert (event.kind, event.zone, event.tracks) == ("zone-approach", "track", [1])
    assert event.start == pytest.approx(470 / 80 - 2.8, abs=0.5)
    assert "may be there within 3 s" in event.reason
    with pytest.raises(oddsight.InputError, match="approach_chance: it needs a --model"):
        oddsight.scan(path, site=tmp_path / "site.toml")


def test_chunk_size_changes_no_irregularity(tmp_path, model):
    recording = (
        footage.load([saved(tmp_path / "a.parquet", crowd(5, 1))], reading_from({}), Listener()).spilled[0].open()
    )
    scores = [
        scan_recording(recording, [load_model(model, {}).model], 5, True, None, rows).spilled.open().tracks["score"]
        for rows in (7, 10**6)
    ]
    assert scores[0].max() > 0 and scores[0].to_numpy() == pytest.approx(scores[1].to_numpy(), abs=1e-3)


def test_a_mask_and_zones_make_the_scene_map(tmp_path):
    cv2.imwrite(tmp_path / "mask.png", np.repeat([[255] * 50 + [0] * 50], 100, axis=0).astype(np.uint8))
    (tmp_path / "site.toml").write_text(
        '[cameras.a]\nwalkable = {picture = "mask.png", to_metres = [[0.1, 0, 0], [0, 0.1, 0], [0, 0, 1]]}\n'
        'zones.street = {kind = "road", units = "metres", polygon = [[5, 0], [9, 0], [9, 9], [5, 9]]}'
    )
    path = saved(tmp_path / "a.csv", pl.DataFrame({"track": 1, "t": [0, 1], "x": 1, "y": 1}))
    terrain = (
        footage.load([path], reading_from({"site": tmp_path / "site.toml"}), Listener()).spilled[0].outline.terrain
    )
    points = np.array([(2.0, 5), (7, 5), (50, 5)])
    assert [terrain[kind].at(points).tolist() for kind in ("walkable", "road")] == [[1, -1, 0], [0, 1, 0]]


def test_video_tracks_bring_their_appearance(walk, tmp_path):
    model = oddsight.learn(walk, tmp_path / "model", method="dcmu", settings={"effort": 0.03})
    assert np.abs(load_model(model, {}).model.state()[1]["network.encoder.appearance.weight"]).max() > 0
    assert oddsight.forecast(walk, model=model)["units"].unique().to_list() == ["pixels"]


def test_the_wrong_model_or_columns_are_named(tmp_path, model):
    points = saved(tmp_path / "a.csv", crowd(3).select("track", "t", u="x1", v="y2"))
    with pytest.raises(oddsight.InputError, match="needs boxes"):
        oddsight.forecast(points, model=model)
    with pytest.raises(oddsight.InputError, match="makes no forecasts"):
        oddsight.forecast(points, model=oddsight.learn(points, tmp_path / "density"))


def test_points_drawn_from_a_mixture_fill_its_regions_evenly():
    random = np.random.default_rng(0)
    weights, means, covariances = (
        np.tile(part, (3000, *[1] * np.ndim(part)))
        for part in ([0.7, 0.3], [[0, 0], [3, 1]], [[1, 0.6, 1], [0.2, 0, 2]])
    )
    mode = (random.random(3000) > 0.7).astype(int)
    truth = displaced(means[0][mode], covariances[0][mode], random.standard_normal((3000, 2)))
    assert np.quantile(region_levels(weights, means, covariances, truth), [0.5, 0.9]) == pytest.approx(
        [0.5, 0.9], abs=0.025
    )


def test_divergence_between_two_gaussians():
    observed = np.linspace([0, 0], [0.5, 0], 5)[None]
    found = divergence(observed, np.ones((1, 1)), np.array([[[0.2, 0]]]), np.array([[[0.0064, 0, 0.0064]]]))
    assert found == pytest.approx(0.36 - 1 + 0.3**2 / 0.02 - np.log(0.36))
