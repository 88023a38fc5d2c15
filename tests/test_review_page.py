"""What a hurried hand does on the review page."""

import tomllib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import film
from servers import logged_in, until
from test_web import events, opened

import oddsight
from oddsight.live.health import camera_event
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


@pytest.fixture
def queue(live):
    """Three ongoing events to review, the newest first."""
    watcher, client = live[0].watcher, live[2]
    for event in events(client, review="new"):
        client.post(f"/api/events/{event['id']}/review", json={"verdict": "confirmed"})
    found = [replace(camera_event(name, "", "why", datetime.now(UTC), "warning"), kind="fire") for name in [*SIZES][:3]]
    for event in found:
        watcher.events.write(Entry(event, True))
    return found[::-1]


def test_typing_a_note_is_never_interrupted(live, queue, page):
    store, client, first = live[0].watcher.events, live[2], queue[0]
    opened(page, live, "events")
    page.get_by_label("Note").click()
    page.keyboard.type("checked, ")
    store.attach_clip(first.id, {"start": 0, "size": [640, 360], "privacy": "none", "boxes": []}, 1)
    store.write(Entry(replace(first, kind="firearm", reason="Graver"), False))
    expect(page.locator("#detail video")).to_be_attached(timeout=30_000)
    expect(page.locator("#detail .reason")).to_have_text("Graver", timeout=30_000)
    page.keyboard.type("crowd ")
    page.route(f"**/api/events/{first.id}", lambda route: route.abort())
    expect(page.locator("#problems")).to_contain_text("does not answer", timeout=30_000)
    page.unroute_all()
    page.keyboard.type("ducked")
    assert len(events(client, review="new")) == 3
    page.locator("#queue li").nth(1).click()
    expect(page.get_by_label("Note")).to_have_value("")
    page.locator("#queue li").first.click()
    expect(page.get_by_label("Note")).to_have_value("checked, crowd ducked")
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#queue li")).to_have_count(2)
    assert client.get(f"/api/events/{first.id}").json()["reviews"][0]["note"] == "checked, crowd ducked"


@pytest.mark.parametrize("apart_ms", [None, 0, 250], ids=["double click", "two taps", "two slow taps"])
def test_a_double_click_is_one_verdict(live, queue, page, apart_ms):
    page.clock.install()
    opened(page, live, "events")
    dismiss = page.get_by_role("button", name="Dismiss")
    dismiss.hover()
    page.clock.pause_at(
        datetime.now(UTC) + timedelta(minutes=5)
    )  # So that a busy machine cannot stretch the time between the taps.
    if apart_ms is None:
        dismiss.dblclick(delay=100)
    else:
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            page.wait_for_timeout(apart_ms)
            page.clock.run_for(apart_ms)
    page.clock.resume()
    expect(page.locator("#detail .where")).to_contain_text(queue[1].camera)
    expect(dismiss).to_be_enabled()
    reviews = [len(live[2].get(f"/api/events/{event.id}").json()["reviews"]) for event in queue]
    assert reviews == [1, 0, 0]
    dismiss.click()
    expect(page.locator("#queue li")).to_have_count(1)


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
