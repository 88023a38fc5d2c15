import cv2
import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scenes import film, saved, walker

import oddsight
from oddsight.insight.route_distance import Paths, route_distances
from oddsight.pipeline.models import load_model

PATH = st.lists(st.tuples(st.integers(-50, 50), st.integers(-50, 50)), min_size=1, max_size=8)


@given(st.lists(PATH, min_size=2, max_size=5))
def test_route_distance_agrees_with_shapely(paths):
    def one_way(nodes, line):
        return shapely.distance(shapely.points(nodes), shapely.LineString([line[0], *line])).mean()

    packed = Paths(np.concatenate(paths).astype(float), np.cumsum([0, *map(len, paths)]))
    expected = [[(one_way(a, b) + one_way(b, a)) / 2 for b in paths] for a in paths]
    assert route_distances(packed) == pytest.approx(np.array(expected), abs=1e-9)


def on_floor(track, start_s, begin, velocity, seconds=8):
    rows = walker(track, start_s, 50 * np.array(begin), 50 * np.array(velocity), seconds)
    return rows.select("track", "t", x=(pl.col("x1") + 19) / 50, y=pl.col("y2") / 50)


@pytest.fixture(scope="module")
def hall(tmp_path_factory):
    """Thirty people go east, twenty go north and ten go west further up. One is far from them all."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("hall")
    ways = [((0, 0), (1.3, 0))] * 30 + [((15, 0), (0, 1.3))] * 20 + [((10, 12), (-1.3, 0))] * 10 + [((-20, -9), (1, 0))]
    people = [on_floor(n, 2 * n, begin + random.normal(0, 0.2, 2), way) for n, (begin, way) in enumerate(ways)]
    cv2.imwrite(folder / "plan.png", np.full((300, 400, 3), 255, np.uint8))
    (folder / "site.toml").write_text(
        """
        [cameras.hall.ground.plan]
        picture = "plan.png"
        top_left = [-22, 18]
        bottom_right = [18, -12]
        [cameras.hall.zones]
        "=door" = {units = "metres", polygon = [[-2, -2], [2, -2], [2, 2], [-2, 2]]}
        "<b>Venus" = {units = "metres", polygon = [[5, -2], [9, -2], [9, 2], [5, 2]]}
        [cameras.hall.lines]
        middle = {units = "metres", points = [[4, -5], [4, 15]], inside = [9, 0]}
        """
    )
    return oddsight.flows(saved(folder / "hall.parquet", *people), folder / "out", site=folder / "site.toml")


def test_routes_are_found_and_the_stray_is_listed(hall):
    assert hall.routes.sort("track")["route"].to_list() == [1] * 30 + [2] * 20 + [3] * 10 + [None]
    assert hall.tables["unrouted"]["track"].to_list() == [60]
    assert pl.read_parquet(hall.report.parent / "routes.parquet").columns == ["camera", "clip", "track", "route"]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_the_number_of_routes_can_be_given(hall, count):
    routes = oddsight.flows(hall.report.parents[1] / "hall.parquet", routes=count).routes
    assert routes["route"].drop_nulls().n_unique() == count


def test_an_id_that_returns_is_one_track_unless_a_day_has_passed(tmp_path):
    walks = [on_floor(1, start_s, (0, 0), (1.3, 0)) for start_s in (0, 600, 90_000)]
    assert oddsight.flows(saved(tmp_path / "a.parquet", *walks)).routes["track"].to_list() == [1, 1]


def test_visits_counts_trips_and_occupancy(hall):
    venus = hall.tables["zones"].row(1, named=True)
    assert (venus["visits"], venus["median_dwell_s"]) == pytest.approx((30, 4 / 1.3), abs=0.25)
    assert hall.tables["lines"].rows() == [("hall", "middle", 30, 10)]
    assert ("hall", "=door", "<b>Venus", 30) in hall.tables["origin-destination"].rows()
    steady = hall.tables["occupancy"].filter(pl.col("from_s").is_between(10, 100), zone="(whole view)")
    assert steady["mean"].to_numpy() == pytest.approx(4) and steady["most"].max() == 4


def test_the_report_shows_it_all_and_names_stay_text(hall, page):
    page.goto(hall.report.as_uri())
    assert page.evaluate("[...document.images].map((image) => image.naturalWidth)") == [720] * 3
    assert page.locator(".plot").count() == 2 and "<b>Venus" in page.inner_text("main")
    for link in page.locator("a").all():
        assert (hall.report.parent / link.get_attribute("href")).is_file()
    assert "\nhall,'=door," in (hall.report.parent / "zones.csv").read_text()


def test_flows_of_a_video_of_one_track_and_of_nobody(walk, street, tmp_path):
    assert "estimated metres" in oddsight.flows(walk, tmp_path / "a").report.read_text()
    alone = saved(tmp_path / "one.csv", on_floor(1, 0, (0, 0), (0, 0), 0.1))
    assert oddsight.flows(alone, tmp_path / "b").routes["route"].to_list() == [1]
    empty = film(tmp_path / "empty.mp4", [street.empty] * 5)
    page = oddsight.flows(empty, tmp_path / "a").report.read_text()
    assert (
        "Nobody came" in page
        and "from 1 camera." in page
        and [one.name for one in tmp_path.glob("a/*.csv")] == ["counts.csv"]
    )


def test_tentative_rows_are_not_counted_or_learned(tmp_path):
    people = [walker(track, 10 * track, (100, 300), (60, 0)).with_columns(tentative=False) for track in (1, 2)]
    statue = walker(3, 0, (400, 400), (0, 0)).with_columns(tentative=True)
    for name, tables in (("with", [*people, statue]), ("without", people)):
        pl.concat(tables).write_csv(tmp_path / f"{name}.csv")
    assert sorted(oddsight.flows(tmp_path / "with.csv", tmp_path / "flows").routes["track"]) == [1, 2]
    models = [oddsight.learn(tmp_path / f"{name}.csv", tmp_path / name) for name in ("with", "without")]
    learned = [load_model(model, {}).model.memories for model in models]
    assert len({memory.passages for memories in learned for memory in memories.values()}) == 1
