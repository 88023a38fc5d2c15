"""Finding who was seen, and when a spot changed."""

import json
import re
import zipfile
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import onnx
import polars as pl
import pytest
from archives import START_S, stopped_site
from playwright.sync_api import expect
from replays import listed
from scenes import film, walker
from servers import PASSWORD, logged_in, until
from test_web import opened

import oddsight
from oddsight.core.errors import SettingError
from oddsight.retrieval.colours import COLOURS
from oddsight.retrieval.encoders import ReidNetwork
from oddsight.retrieval.index import Conditions, Index
from oddsight.retrieval.products import products
from oddsight.retrieval.scoring import named_colours
from oddsight.retrieval.sightings import BestCrops, Sighting, crop_qualities
from oddsight.retrieval.travel import TravelTimes
from oddsight.store import retention, schema
from oddsight.store.database import Database
from oddsight.store.segments import KeptSegments
from oddsight.store.sightings import add_sightings

TOPS = {"red": (20, 20, 190), "blue": (190, 60, 10), "yellow": (20, 210, 220)}


@pytest.mark.parametrize(
    ("text", "colours"),
    [
        ("a person in a red jacket", [(0, "red")]),
        ("man in a gray hooded top and blue jeans", [(0, "grey"), (1, "blue")]),
        ("a white van", [(0, "white")]),
        ("a woman dressed in black", [(0, "black")]),
        ("a red hat and jacket, a reddish coat, a yellow bag (.*)", []),
    ],
)
def test_a_colour_goes_with_what_it_is_said_of(text, colours):
    assert [(part, COLOURS[colour]) for part, colour in named_colours(text)] == colours


def test_the_best_crops_are_whole_alone_and_from_different_moments():
    corners = [(100, 50, 140, 150), (0, 50, 40, 150), (200, 50, 240, 150), (210, 50, 250, 150), (300, 50, 310, 75)]
    whole, *others = crop_qualities(pl.DataFrame(corners, ["x1", "y1", "x2", "y2"], orient="row"), (640, 360))
    assert all(whole > 1.5 * other for other in others)
    best = BestCrops()
    for t, quality in ((0, 5), (0.2, 7), (0.4, 6), (2, 1), (4, 2), (6, 3), (8, 1)):
        if best.wants(t, quality):
            best.add(t, quality, t)
    assert best.best_first() == [0.2, 6, 4]


def index_of(sightings):
    index = Index()
    for key, one in enumerate(sightings, start=1):
        index.add([(key, one.camera, one.label, one.direction, one.start_s, one.end_s, one.path)])
    return index


def sighting(rows, camera="a"):
    return Sighting.of(camera, "clip", 0, rows, (800, 600))


def test_tracks_are_filtered_by_class_direction_time_and_where_their_feet_went():
    assert sighting(walker(1, 0, (30, 320), (0, 0), label="car")) is None
    ways = (30, 320), (80, 0)
    tracks = walker(1, 0, *ways), walker(2, 20, (300, 550), (0, -40)), walker(3, 40, *ways, label="car")
    index = index_of([*map(sighting, tracks), sighting(tracks[0], "b")])
    low = [("a", np.array([(300, 450), (380, 450), (380, 470), (280, 470)]) / (800, 600))]
    for wanted, ids in (
        ({"label": "car"}, [3]),
        ({"direction": "right", "camera": "a"}, [1, 3]),
        ({"direction": "up"}, [2]),
        ({"since_s": 25, "until_s": 40}, [2]),
        ({"areas": low}, [2]),
        ({"camera": "none"}, []),
    ):
        assert index["id"][index.passing(Conditions(**wanted))].tolist() == ids
    assert index.may_be_of_same_class(0, np.arange(4)).tolist() == [True, True, False, True]


def test_travel_times_are_learned_and_two_at_once_are_two_people():
    random, one = np.random.default_rng(0), sighting(walker(1, 0, (30, 320), (80, 0)))
    starts_s = [("a", 100.0 * at) for at in range(60)] + [("b", 100 * at + random.normal(40, 4)) for at in range(60)]
    index = index_of([replace(one, camera=camera, start_s=t, end_s=t + 5) for camera, t in [*starts_s, ("a", 3001)]])
    index["is_described"][:120], index["identity"][:120] = True, np.tile(random.integers(-9, 9, (60, 128)), (2, 1))
    before, usual, late, same_time = TravelTimes(index).log_odds(30, np.array([89, 90, 93, 120]))
    assert usual > max(before, late) + 1.5 and same_time == -np.inf


def test_many_products_are_as_few():
    vectors, query = np.random.default_rng(0).integers(-127, 128, (9, 40), np.int8), np.linspace(-1, 1, 40)
    rows = np.arange(60_000) % 9
    assert products(vectors, rows, query)[:9] == pytest.approx(products(vectors, rows[:9], query), abs=0.01)


def test_a_users_own_network_gives_the_vectors(tmp_path):
    helper, number = onnx.helper, onnx.TensorProto.FLOAT
    ends = [
        [helper.make_tensor_value_info(name, number, ["n", 3, *size])]
        for name, size in (("in", (64, 32)), ("out", (1, 1)))
    ]
    graph = helper.make_graph([helper.make_node("GlobalAveragePool", ["in"], ["out"])], "mean", *ends)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]), tmp_path / "reid.onnx")
    red = ReidNetwork(tmp_path / "reid.onnx").vector(np.full((9, 5, 3), (0, 0, 255), np.uint8))
    assert red == pytest.approx(np.array([2.249, -2.036, -1.804]) / 3.53, abs=0.01)
    with pytest.raises(SettingError, match=r"search\.reid_model: .*missing"):
        ReidNetwork(tmp_path / "none.onnx")


@pytest.fixture
def site(tmp_path):
    """Track 1 is at the door and then in the hall. Neither has a crop, so no network is needed."""
    site, one = stopped_site(tmp_path), replace(sighting(walker(1, 0, (30, 320), (80, 0))), origin_s=START_S)
    legs = [
        replace(one, camera=camera, start_s=START_S + t, end_s=START_S + t + 2)
        for camera, t in (("door", 13), ("hall", 4))
    ]
    with closing(database := Database(tmp_path / "oddsight-state/store.db")), database.writing() as connection:
        add_sightings(connection, "local", legs)
    return site


def test_a_journey_is_one_video_and_all_of_it_is_logged(site):
    with oddsight.reviewing(site, port=0) as app:
        client = logged_in(app.url, password=app.first_password.read_text().strip())
        for _ in range(2):
            ids = [one["id"] for one in client.post("/api/search", json={"label": "Person"}).json()["results"]]
        address = f"/api/exports/{client.post('/api/journeys', json={'sightings': ids}).json()['id']}"
        legs = until(lambda: client.get(address).json()["manifest"])["journey"]
        assert [(one["camera"], round(one["parts"][0]["video_s"])) for one in legs] == [("hall", 0), ("door", 4)]
        log = client.get("/api/log").json()
        assert [(one["user"], one["action"]) for one in log] == [("admin", "export"), ("admin", "search")]
        for form, named in (
            ({"picture": "bm8="}, "no picture that can be read"),
            ({"zone": "x"}, "no zone x"),
            ({"like": 1}, "no picture"),
        ):
            assert named in client.post("/api/search", json=form).json()["detail"]


def test_a_change_that_stays_is_found_but_light_and_a_passer_by_are_not(site, tmp_path):
    random = np.random.default_rng(0)
    wall, vase = (
        cv2.resize(random.integers(40, 160, (n, n, 3), np.uint8), (side, side)) for n, side in ((24, 192), (9, 40))
    )
    pictures = np.repeat(wall[None], 90, axis=0)
    pictures[:52, 60:100, 60:100], pictures[20:24, 50:90, 60:100] = vase, vase[::-1]
    pictures[35:] = pictures[35:] * 1.4
    state = tmp_path / "oddsight-state"
    with closing(database := Database(state / "store.db")):
        file = film(state / "recordings/case.mp4", pictures, rate=1)
        KeptSegments(database, "local", state / "recordings").add("case", file, START_S, START_S + 89, 1)
    with oddsight.reviewing(site, port=0) as app:
        client = logged_in(app.url, password=app.first_password.read_text().strip())

        def changes(*area):
            spot = {"area": area, "since_s": START_S, "until_s": START_S + 999}
            address = f"/api/changes/{client.post('/api/changes?camera=case', json=spot).json()['id']}"
            until(lambda: "changes" in client.get(address).json())
            return [
                (one["before_s"] - START_S, one["after_s"] - START_S) for one in client.get(address).json()["changes"]
            ]

        assert changes(0.25, 0.25, 0.6, 0.6) == [(51, 52)] and changes(0.6, 0.6, 1, 1) == []


@pytest.mark.parametrize(("keep_days", "keep_bytes"), [(1e-9, 1e9), (30, 0)])
def test_crops_follow_retention(site, tmp_path, keep_days, keep_bytes):
    with closing(database := Database(tmp_path / "oddsight-state/store.db")):
        with database.writing() as connection:
            add_sightings(connection, "local", [replace(sighting(walker(1, 0, (30, 320), (80, 0))), crops=[b"jpeg"])])
        retention.tidy(database, "local", tmp_path, keep_days, keep_bytes)
        with database.reading() as connection:
            assert not any(connection.execute(table.select()).all() for table in (schema.sightings, schema.crops))


def walks(street, tops, y=400):
    """One after another."""
    return [
        picture
        for top in tops
        for picture in [street.empty] * 3
        + [street.in_top(TOPS[top]).with_people((x, y)) for x in range(200, 440, 12)]
        + [street.empty] * 20
    ]


def test_a_scan_is_searched_by_words_a_picture_and_a_track(street, tmp_path, cli, page):
    film(tmp_path / "export/door/20260301_100000.mp4", walks(street, ("blue", "red", "yellow")))
    film(
        tmp_path / "export/hall/20260301_100100.mp4",
        [one[:, ::-1].copy() for one in walks(street, ("yellow", "red"), 450)],
    )
    (site := tmp_path / "site.toml").write_text('cameras.door.source = "door"\ncameras.hall.source = "hall"')
    oddsight.scan(tmp_path / "export", result := tmp_path / "result", site=site, recognition=False, pose=False)

    def best(table):
        return table["camera"][0], round(table["start"][0] / 4.3)

    cli("search", result, "A person in a BLUE jacket", "--label", "person", "-o", tmp_path / "found.csv")
    found = pl.read_csv(tmp_path / "found.csv")
    assert found.columns == ["rank", "camera", "clip", "track", "start", "end", "time", "label", "score"]
    assert (best(found), len(found)) == (("door", 0), 5)
    cv2.imwrite(tmp_path / "like.png", street.in_top(TOPS["yellow"]).with_people((500, 300))[200:304, 478:522])
    assert best(oddsight.search(result, like=tmp_path / "like.png", camera="door")) == ("door", 2)
    assert best(oddsight.search(result, colour="red", direction="left", since="2026-03-01T10:01")) == ("hall", 1)
    assert "is no picture" in cli("search", result, "--like", site).output
    with oddsight.reviewing(result, port=0) as app:
        opened(page, (app, app.first_password.read_text().strip()), "search")
        page.get_by_role("searchbox").fill('a person in a red top <img src=x onerror="throw 1">')
        page.locator("#search").get_by_label("Camera").select_option("door")
        expect(page.locator("#found")).to_have_text("3 tracks, the best matches first.")
        page.get_by_role("button", name="Find elsewhere").first.click()
        expect(page.locator("#found")).to_contain_text("4 tracks")
        expect(page.locator(".sighting").first).to_contain_text(re.compile("hall.*10:01:0[45]"))
        page.get_by_role("button", name="Same person").first.click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Export as one video").click()
        journey = json.loads(zipfile.ZipFile(download.value.path()).read("export.json"))["journey"]
        assert [one["camera"] for one in journey] == ["door", "hall"]
        page.locator(".sighting a").first.click()
        expect(page.locator("#playback .box.warning")).to_be_visible()
    oddsight.scan(tmp_path / "export", result, site=site, recognition=False, pose=False, privacy="blur")
    assert len(oddsight.search(result)) == 5
    with pytest.raises(oddsight.InputError, match="a privacy mode forbids crops"):
        oddsight.search(result, "a person")
    with closing(database := Database(result / "store.db")), database.reading() as connection:
        assert not connection.execute(schema.crops.select()).all() and connection.execute(schema.audit.select()).all()


def test_a_saved_search_alerts_live_and_a_privacy_mode_erases_the_crops(street, tmp_path, monkeypatch):
    monkeypatch.setenv("ODDSIGHT_ADMIN_PASSWORD", PASSWORD)
    film(tmp_path / "a.mp4", walks(street, ("blue", "red")))
    film(tmp_path / "empty.mp4", [street.empty] * 2)
    (site := tmp_path / "site.toml").write_text('cameras.a.source = "empty.mp4"')
    with oddsight.watching(site, port=0, speed=np.inf, recognition=False, pose=False) as live:
        client = logged_in(live.url)
        alert = {"name": "Red", "search": {"colour": "red", "label": "person"}}
        client.post("/api/saved-searches", json=alert).raise_for_status()
        site.write_text('cameras.a.source = "a.mp4"')
        (event,) = until(lambda: listed(client, kind="search-match"))
        assert event["reason"] == "A person matches the saved search \u201cRed\u201d." and 4 < event["start"] < 6
        found = client.post("/api/search", json={}).json()["results"]
        assert [one["colour"] for one in found] == ["red", "blue"]
        assert client.get(f"/api/sightings/{found[0]['id']}/crop").content[:2] == b"\xff\xd8"
        site.write_text('cameras.a = { source = "a.mp4", privacy = "blur" }')

        def stored(table):
            with live.watcher.state.database.reading() as connection:
                return connection.execute(table.select()).all()

        until(lambda: not (stored(schema.crops) or stored(schema.descriptors)))
        assert client.post("/api/search", json={"colour": "red"}).status_code == 422
