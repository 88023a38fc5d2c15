import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import SLOW, saved, street_path, street_tracks

import oddsight
from oddsight.analysers.trajectory.track_vae.features import SETS, Features, Grid
from oddsight.analysers.trajectory.track_vae.paths import Gait, even_paths
from oddsight.analysers.trajectory.track_vae.plateau import plateau_threshold

GAIT = Gait(1.0, 1.0, 8.0)


def features_of(points, t=None):
    x, y = np.array(points, float).T
    rows = pl.DataFrame({"track": 1, "t": np.arange(len(x), dtype=float) if t is None else t, "x": x, "y": y})
    return Features(even_paths(rows, GAIT), GAIT)


def test_features_of_a_walk_to_check_by_hand():
    features = features_of([(0, 0), (12, 0), (12, 0)], t=[0.0, 6.0, 10.0])
    values = dict(zip(SETS[14], features.table(SETS[14], Grid.of(features)).T, strict=True))
    assert [values[name][2] for name in SETS[14][:8]] == pytest.approx([2, 0, 90, 0, 12, 10, 3, 0], abs=1e-5)


def test_directions_are_averaged_as_angles():
    features = features_of([(0.3 * (step // 3 % 2), step) for step in range(60)])
    assert features.direction.max() > 350
    assert features.table(("direction_difference",), Grid.of(features)).max() < 10


@pytest.mark.parametrize("spikes", [[0], [5], [5, 6], [11]])
def test_impossible_jumps_are_repaired(spikes):
    points = np.column_stack([np.arange(12.0), np.zeros(12)])
    points[spikes, 1] = 500
    assert np.abs(features_of(points).paths.points[:, 1]).max() == 0


@given(st.floats(1e-6, 1e9), st.sampled_from([(400, 100), (5000, 50), (500, 0)]))
def test_the_plateau_is_free_of_scale_and_share(scale, counts):
    random = np.random.default_rng(0)
    errors = scale * np.r_[random.lognormal(0, 0.4, counts[0]), 10 ** random.uniform(1.3, 4, counts[1])]
    assert (errors > plateau_threshold(errors)).sum() == pytest.approx(counts[1], abs=1)


def test_a_long_tail_with_no_gap_still_has_a_threshold():
    errors = np.random.default_rng(0).lognormal(0, 0.4, 5000) * np.r_[np.ones(4500), np.linspace(1, 0.002, 500) ** -1.4]
    assert 20 < (errors > plateau_threshold(errors)).sum() < 500


@pytest.fixture(scope="module", params=["track-vae", "density"])
def model(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    return oddsight.learn(saved(folder / "a.parquet", street_tracks(500)), folder / request.param, method=request.param)


@pytest.mark.slow
def test_slow_behaviours_are_found_and_named(tmp_path, model):
    path = saved(tmp_path / "a.csv", street_tracks(300, 1, odd=36))
    oddsight.scan(path, tmp_path / "out", model=model, causal=model.name == "density")
    labels = pl.DataFrame({"track": [*range(1, 301), *range(1001, 1037)], "kind": [""] * 300 + [*SLOW] * 12})
    metrics = oddsight.evaluate(
        tmp_path / "out", saved(tmp_path / "l.csv", labels.with_columns(anomalous=pl.col("kind") != ""))
    )
    assert metrics["f1"] > 0.95 and metrics["kind_accuracy"] > 0.85


@pytest.fixture
def bus_stop(tmp_path):
    """A street where people wait at one spot, and a day on which 2001 waits there and 2002 elsewhere."""
    random = np.random.default_rng(0)

    def waiting(track, start_s, x):
        path = street_path("stationary", random)
        return track, start_s, path - path[0] + (x, 3)

    normal = street_tracks(400, paths=[waiting(2000 + n, 100 * n, random.normal(5, 0.5)) for n in range(40)])
    day = street_tracks(20, 1, paths=[waiting(2001, 20, 5), waiting(2002, 120, 22)])
    (tmp_path / "b").mkdir()
    return saved(tmp_path / "a.parquet", normal), saved(tmp_path / "b" / "a.parquet", day)


def test_a_wait_at_a_bus_stop_has_a_lower_error_than_the_same_wait_beside_it(tmp_path, bus_stop):
    normal, day = bus_stop
    wait, other = (pl.read_parquet(day).filter(track=track) for track in (2001, 2002))
    moved = wait.with_columns(pl.col("track") + 1, pl.col("lon") + other["lon"][0] - wait["lon"][0])
    pl.concat([wait, moved]).write_parquet(day)
    model = oddsight.learn(normal, tmp_path / "model", method="track-vae")
    at_stop, beside = oddsight.scan(day, model=model).trajectories.sort("track")["error"]
    assert beside > 10 * at_stop


def test_standing_is_normal_at_a_bus_stop_and_not_beside_it(tmp_path, bus_stop):
    normal, day = bus_stop
    events = oddsight.scan(day, model=oddsight.learn(normal, tmp_path / "model")).events
    assert [(event.kind, event.tracks) for event in events] == [("stationary", [2002])]


def test_a_track_that_was_lost_for_a_while_did_not_stand_still(tmp_path, model):
    rows = street_tracks(1, 1).with_columns(pl.col("time") + pl.duration(seconds=100 * (pl.int_range(pl.len()) > 10)))
    assert not oddsight.scan(saved(tmp_path / "a.parquet", rows), model=model).events


def test_a_bus_on_a_detour_is_found_and_a_gps_jump_is_not(tmp_path):
    random = np.random.default_rng(0)

    def trip(number, detour=0, jump=0):
        x = np.cumsum(random.uniform(60, 260, 50))
        y = 600 * np.sin(x / 2000) + detour * np.exp(-(((x - 4000) / 600) ** 2)) + random.normal(0, 8, 50)
        y[20] += jump
        return pl.DataFrame(
            {
                "vehicle_id": number % 4,
                "t": 900.0 * number + 25 * np.arange(50),
                "lat": 53.4 + y / 111_000,
                "lon": x / 66_000 - 3,
            }
        )

    model = oddsight.learn(saved(tmp_path / "bus.csv", *map(trip, range(40))), tmp_path / "model")
    result = oddsight.scan(
        saved(tmp_path / "bus.csv", trip(0), trip(1, detour=900), trip(2, jump=3000), trip(4)), model=model
    )
    assert len(result.trajectories) == 4
    assert [(event.kind, event.tracks) for event in result.events] == [("unusual-place", [1])]
    assert "people" not in result.events[0].reason


@pytest.mark.parametrize("model", ["track-vae"], indirect=True)
def test_the_tables_the_context_and_the_report(tmp_path, model, page):
    short = [(3000, 0, np.zeros((4, 2)))]
    days = [street_tracks(100, day, odd=3 + 9 * day, camera=camera, paths=short) for day in (0, 1) for camera in "ab"]
    (tmp_path / "cameras.csv").write_text("Sites\nCCTV ID;Road type\nA;<i>alley\nb;=main\n")
    (tmp_path / "weather.csv").write_text("Date,Sky\n14/03/2026,Clear\n15/03/2026,rain\n")
    path = saved(tmp_path / "a.parquet", pl.concat(days).with_columns(note=pl.lit("=1+1")))
    result = oddsight.scan(
        path, tmp_path / "out", model=model, attributes=tmp_path / "cameras.csv", weather=tmp_path / "weather.csv"
    )

    ranked = pl.read_csv(tmp_path / "out/trajectories.csv")
    assert len(ranked) == 434 and ranked["track"][:30].is_between(1001, 1012).all()
    assert ranked["track"].filter(ranked["score"].is_null()).to_list() == [3000] * 4
    assert ranked["note"][0] == "'=1+1"
    rain = result.context.filter(factor="Sky", value="rain", kind="any").row(0, named=True)
    assert (rain["passers"], rain["anomalies"]) == (226, 24)
    assert (rain["low_per_1000"], rain["high_per_1000"]) == pytest.approx((72.4, 153.2), abs=0.1)
    assert set(result.context["factor"]) == {"camera", "hour", "weekday", "Road type", "Sky"}
    line = json.loads((tmp_path / "out/events.geojson").read_text())["features"][0]["geometry"]
    assert line["type"] == "LineString" and line["coordinates"][0] == pytest.approx([127, 37.4], abs=1e-3)
    assert len(pl.read_csv(tmp_path / "out/events.csv")) == len(result.events)

    page.goto(result.report.as_uri())
    assert "<i>alley" in page.inner_text("#overview") and "Error curve" in page.inner_text("#overview")
    assert page.evaluate("[...document.querySelectorAll('#overview img')].filter((i) => i.naturalWidth).length") == 10


@pytest.mark.parametrize("model", ["track-vae"], indirect=True)
def test_track_vae_refuses_causal_and_takes_a_ration(tmp_path, model):
    path = saved(tmp_path / "a.parquet", street_tracks(250, 1, odd=6))
    with pytest.raises(oddsight.InputError, match="scores finished tracks"):
        oddsight.scan(path, model=model, causal=True)
    counts = [len(oddsight.scan(path, model=model, alerts_per_day=rate).events) for rate in (1e-30, None, 1000)]
    assert counts[0] < counts[1] == 6 <= counts[2]


@pytest.mark.slow
@pytest.mark.long
def test_the_search_tries_one_setting_at_a_time(tmp_path, cli):
    labels = pl.DataFrame({"track": [*range(1, 61), *range(1001, 1013)]}).with_columns(anomalous=pl.col("track") > 1000)
    result = cli(
        "learn", saved(tmp_path / "a.csv", street_tracks(60)), "-o", tmp_path / "model", "--method", "track-vae",
        "--validation", saved(tmp_path / "b.csv", street_tracks(60, 1, odd=12)),
        "--validation-labels", saved(tmp_path / "l.csv", labels),
    )  # fmt: skip
    search = json.loads((tmp_path / "model/model.json").read_text())["search"]
    assert "Chosen: features=" in result.stdout and len(search["trials"]) == 9
    assert max(trial["f1"] for trial in search["trials"]) > 0.9
    assert len(search["ranking"]) == 14 and search["ranking"]["travel_time"] > search["ranking"]["acceleration"]


@pytest.mark.parametrize(
    "weather",
    ["date,rain\n2026-03-14,12.5\n", "Date; rain\n14.03.2026;12,5\n;\n", "date,rain\n46095,1.25E+01\n",
     "time,rain\n46095.25,12.5\n46095.375,12.5\n46095.5,12.5\n"],
)  # fmt: skip
def test_weather_and_attributes_as_spreadsheets_save_them(tmp_path, weather):
    tracks = street_tracks(4).with_columns(camera=pl.lit("North gate"))
    (tmp_path / "weather.csv").write_text(weather)
    (tmp_path / "cameras.csv").write_text("camera, lanes,district\nNorth\u00a0gate,2.0,0451\n,3,\n,4,\n", "utf-8")
    tables = {"weather": tmp_path / "weather.csv", "attributes": tmp_path / "cameras.csv"}
    context = oddsight.scan(tracks, timezone="UTC", **tables).context
    assert {("rain", "12.5"), ("lanes", "2"), ("district", "0451")} <= set(context.select("factor", "value").rows())


@pytest.mark.parametrize(("text", "cause"), [("date,rain\n", "no row with a date"), ("a,b\nc,d\n", "named date or")])
def test_weather_with_no_dates_is_named(tmp_path, text, cause):
    (tmp_path / "weather.csv").write_text(text)
    with pytest.raises(oddsight.InputError, match=cause):
        oddsight.scan(street_tracks(4), weather=tmp_path / "weather.csv")
