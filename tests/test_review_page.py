"""The live grid and the drawing editor, in a browser."""

import re
import tomllib
import zipfile
from dataclasses import replace
from datetime import UTC, datetime

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import film
from servers import logged_in, until
from test_web import opened

import oddsight
from oddsight.live.health import camera_event
from oddsight.store.retention import clip_path
from oddsight.store.rows import Entry

SIZES = {"wide": (640, 360), "square": (640, 480), "upright": (360, 640), "panorama": (960, 160)}
MARK = (0.1, 0.2)


@pytest.fixture(scope="module")
def live(street, tmp_path_factory):
    """Cameras of four shapes, each with a magenta spot at `MARK`."""
    folder, text = tmp_path_factory.mktemp("review"), "watch.frozen_s = 0\n"
    for name, size in SIZES.items():
        picture = cv2.resize(street.empty, size)
        cv2.circle(picture, np.multiply(MARK, size).astype(int).tolist(), 9, (255, 0, 255), -1)
        film(folder / f"{name}.mp4", [picture] * 100, rate=2)
        text += f'[cameras.{name}]\nsource = "{name}.mp4"\nloop = true\n'
    (folder / "site.toml").write_text(text)
    with oddsight.watching(folder / "site.toml", port=0, recognition=False) as live:
        password = live.first_password.read_text().strip()
        yield live, password, logged_in(live.url, password=password), folder / "site.toml"


def test_an_alert_stands_out_and_its_evidence_waits_for_its_clip(live, page):
    watcher, client = live[0].watcher, live[2]
    fire = replace(camera_event("square", "", "why", datetime.now(UTC), "critical"), kind="fire", clip="a")
    opened(page, live, "live")
    watcher.events.write(Entry(fire, True))
    expect(page.locator("figure.alerting")).to_contain_text("firesquare")
    expect(page).to_have_title(re.compile("FIRE at square"))
    page.get_by_role("link", name="fire").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export as evidence").click()
        expect(page.locator("#toast")).to_contain_text("once its clip is cut")
        (path := clip_path(watcher.state.clips, fire.id)).parent.mkdir()
        path.write_bytes(b"the clip")
        watcher.events.attach_clip(fire.id, {"start": 0, "size": [640, 480], "privacy": "none", "boxes": []}, 1)
    assert zipfile.ZipFile(download.value.path()).read("clip.mp4") == b"the clip"
    client.post(f"/api/events/{fire.id}/review", json={"verdict": "dismissed"})
    expect(page).to_have_title("Oddsight")


def test_the_last_seconds_of_a_live_camera_play(live, page):
    opened(page, live, "live")
    page.locator("figcaption").get_by_role("link", name="wide").click()
    page.get_by_role("button", name="Play", exact=True).click()
    page.wait_for_function("() => document.querySelector('#playback video')?.currentTime > 0.4")
    expect(page.locator(".still img")).to_have_count(3)


def marked_pixels(page):
    """The spot is found on the screen, as an eye finds it, and not through the page's own geometry."""
    page.locator("#backdrop").scroll_into_view_if_needed()
    screen = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    return np.argwhere(cv2.inRange(screen, (200, 0, 200), (255, 60, 255))).tolist()


@pytest.mark.parametrize("window", [(1920, 1080), (390, 780)], ids=str)
@pytest.mark.parametrize("camera", SIZES)
def test_a_point_is_saved_where_the_picture_was_clicked(live, page, camera, window):
    page.set_viewport_size({"width": window[0], "height": window[1]})
    opened(page, live, "cameras")
    page.locator("#edited").select_option(camera)
    page.wait_for_function(
        f"() => (one => one.currentSrc.includes('{camera}') && one.naturalWidth)(document.querySelector('#backdrop'))"
    )
    for _ in range(page.get_by_role("button", name="Delete").count()):
        page.get_by_role("button", name="Delete").first.click()
    page.get_by_role("button", name="New line").click()
    y, x = np.mean(until(lambda: marked_pixels(page)), axis=0)
    page.mouse.click(x, y)
    page.mouse.click(x + 40, y + 9)
    page.get_by_role("button", name="Save to the site file").click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    (line,) = tomllib.loads(live[3].read_text())["cameras"][camera]["lines"].values()
    assert line["points"][0] == pytest.approx(np.multiply(MARK, SIZES[camera]), abs=4)


def editing(page, live, camera):
    """Returns a function that clicks at shares of the picture."""
    opened(page, live, "cameras")
    page.locator("#edited").select_option(camera)
    page.wait_for_function(f"() => document.querySelector('#backdrop').currentSrc.includes('{camera}')")

    def click(*points):
        for x, y in points:
            box = page.locator("#shapes").bounding_box()
            page.locator("#shapes").click(position={"x": x * box["width"], "y": y * box["height"]})

    return click


def saved_camera(live, camera):
    return tomllib.loads(live[3].read_text())["cameras"][camera]


def test_the_editor_loses_no_work(live, page):
    click, site, save = editing(page, live, "wide"), live[3], page.get_by_role("button", name="Save to the site file")
    for corners in ([(0.3, 0.5), (0.5, 0.5), (0.4, 0.8)], [(0.6, 0.5), (0.8, 0.5), (0.7, 0.8)]):
        page.get_by_role("button", name="New zone").click()  # Neither is finished.
        click(*corners)
    page.get_by_role("link", name="Settings").click()
    page.get_by_role("link", name="Cameras").click()
    page.route("**/api/drawing?camera=upright", lambda route: route.abort())
    page.locator("#edited").select_option("upright")
    expect(page.locator("#edited")).to_have_value("wide")
    site.write_text(f"# Another edit\n{site.read_text()}")
    save.click()
    expect(page.locator("#toast")).to_contain_text("Saved")
    assert [*saved_camera(live, "wide")["zones"]] == ["zone-1", "zone-2"] and "zones" not in saved_camera(
        live, "upright"
    )

    name = page.get_by_label("Name", exact=True).first
    name.fill("zone-2")
    assert "already" in name.evaluate("input => input.validationMessage")
    name.fill("till")
    live[2].put("/api/drawing?camera=wide", json={"version": None, "alerts_per_day": 9})
    save.click()
    page.get_by_role("button", name="Replace theirs with mine").click()
    until(lambda: [*saved_camera(live, "wide")["zones"]] == ["till", "zone-2"])
    live[2].put("/api/drawing?camera=wide", json={"version": None, "zones": {}})


def test_a_calibration_shows_its_grid_and_a_slip_is_refused(live, page):
    click = editing(page, live, "square")
    for point in ((0.2, 0.9), (0.8, 0.9), (0.7, 0.6), (0.3, 0.6)):
        page.get_by_role("button", name="New floor point").click()
        click(point)
    for number, place in enumerate(((0, 0), (3.5, 0), (35, 3), (0, 3)), start=1):
        for axis, metres in zip("xy", place, strict=True):
            page.get_by_label(f"Point {number}: {axis}, m").fill(str(metres))
    page.get_by_role("button", name="Save to the site file").click()
    expect(page.locator("#refusal")).to_contain_text("check the metres")
    page.get_by_label("Point 3: x, m").fill("3.5")
    expect(page.locator("#floor")).to_contain_text("above the floor")
    assert page.locator("#shapes .floor").get_attribute("d").count("M") > 20
    page.get_by_role("button", name="Save to the site file").click()
    assert until(lambda: saved_camera(live, "square").get("ground"))["world"][2] == [3.5, 3]
    zones = {"mat": {"units": "metres", "polygon": [[1, 1], [2, 1], [2, 2]]}}
    live[2].put("/api/drawing?camera=square", json={"version": None, "zones": zones}).raise_for_status()
    page.reload()
    page.locator("#edited").select_option("square")
    expect(page.locator("#shapes")).to_contain_text("mat (metres)")
