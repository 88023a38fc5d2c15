"""The review page in Chromium, and the guards of its API."""

import hashlib
import io
import re
import tomllib
import zipfile

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from scenes import DOOR, film
from servers import PATIENCE_S, logged_in, until

import oddsight

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def live(street, tmp_path_factory):
    """One camera goes on showing the street. The other has had a fire, and someone at its door."""
    folder = tmp_path_factory.mktemp("web")
    film(folder / "past.mp4", street.crossing() + [street.with_flames(seed) for seed in range(50)])
    film(folder / "now.mp4", [street.empty] * 600)
    text = f'[cameras."{NAME}"]\nsource = "past.mp4"{DOOR.format(repr(NAME))}\n'
    text += '[cameras.now]  # By the gate\nsource = "now.mp4"\nloop = true\n'
    (folder / "site.toml").write_text(text + "[watch]\nfrozen_s = 0\n")
    # At any speed but 1 a file waits for the analysis, so a busy machine cannot drop the fire's frames.
    with oddsight.watching(folder / "site.toml", port=0, speed=2) as live:
        password = live.first_password.read_text().strip()
        client = logged_in(live.url, password=password)
        until(lambda: sum(bool(client.get(f"/api/events/{one['id']}").json()["video"]) for one in events(client)) >= 2)
        yield live, password, client, folder / "site.toml"


def events(client, **filters):
    return client.get("/api/events", params=filters).json()["events"]


def opened(page, live, tab):
    page.set_default_timeout(60_000)
    page.goto(f"{live[0].url}/#{tab}")
    page.get_by_label("Name").fill("Admin")
    page.get_by_label("Password").fill(live[1])
    page.get_by_role("button", name="Log in").click()
    expect(page.locator(f"#{tab}")).to_be_visible(timeout=30_000)


def test_every_route_needs_a_login_and_a_viewer_changes_nothing(live):
    watching, _, client, _ = live
    assert watching.url.startswith("http://127.0.0.1:") and watching.first_password.stat().st_mode & 0o077 == 0
    viewer = logged_in(watching.url, "vic", client.put("/api/users/vic", json={}).json()["password"])
    routes = [
        (method, path)
        for path, methods in client.get("/api/openapi.json").json()["paths"].items()
        for method in methods
    ]
    assert len(routes) > 20
    for method, path in [
        *routes,
        ("get", "/api/openapi.json"),
        ("get", "/static/app.js"),
        ("get", "/static/index.html"),
    ]:
        address = re.sub(r"{\w+}", events(client)[0]["id"], path) + "?camera=now"
        if path not in ("/healthz", "/api/login"):
            assert httpx.request(method, watching.url + address).status_code == 401, path
            if method != "get" and path not in (
                "/api/logout",
                "/api/password",
                "/api/tokens",
                "/api/search",
                "/api/changes",
            ):
                assert viewer.request(method, address, json={}).status_code == 403, path
    assert httpx.get(f"{watching.url}/healthz").json() == {"status": "ok"}
    assert 'oddsight_camera_up{camera="now"} 1.0' in viewer.get("/metrics").text
    assert client.delete("/api/users/admin").status_code == 422
    client.delete("/api/users/vic")
    assert viewer.get("/api/events").status_code == 401


def test_a_cookie_alone_changes_nothing_and_guessing_is_slowed(live):
    watching, password, _, site = live
    with httpx.Client(base_url=watching.url) as browser:
        csrf = browser.post("/api/login", json={"user": "admin", "password": password}).json()["csrf"]
        assert browser.post("/api/disarm", json={"minutes": 0}).status_code == 403
        assert browser.post("/api/disarm", json={"minutes": 0}, headers={"X-CSRF-Token": csrf}).status_code == 204
        assert browser.post("/api/login", data={"user": "admin", "password": password}).status_code == 415
    other = httpx.Client(base_url=watching.url, transport=httpx.HTTPTransport(local_address="127.0.0.2"))
    guesses = [other.post("/api/login", json={"user": "admin", "password": f"guess {n}"}).status_code for n in range(7)]
    assert guesses == [401] * 5 + [429] * 2
    assert logged_in(watching.url, "ann", oddsight.user(site, "Ann")).get("/api/me").json()["role"] == "viewer"
    assert b"$argon2id$" in b"".join(path.read_bytes() for path in site.parent.glob("oddsight-state/store.db*"))


def test_reviewing_from_the_keyboard_and_exporting(live, page):
    client = live[2]
    opened(page, live, "events")
    expect(page.locator("#queue li")).to_have_count(2)
    expect(page.locator("#detail .where")).to_contain_text(NAME)
    page.wait_for_function("() => document.querySelector('#detail video')?.currentTime > 0")
    page.get_by_label("Why").select_option(label="Where it looked, outlined")
    page.wait_for_function("() => document.querySelector('#why video')?.currentTime > 0", timeout=1000 * PATIENCE_S)
    expect(page.locator("#why video")).to_be_in_viewport(ratio=1)
    for key in "cdud":
        page.keyboard.press(key)
    until(lambda: [len(client.get(f"/api/events/{one['id']}").json()["reviews"]) for one in events(client)] == [1, 3])
    expect(page.locator("#nothing")).to_be_visible()
    assert {one["kind"]: one["review"] for one in events(client)} == {"fire": "confirmed", "zone-entry": "dismissed"}
    assert client.get("/api/suppressions").json() == []
    evidence = zipfile.ZipFile(io.BytesIO(client.get(f"/api/events/{events(client)[0]['id']}/evidence").content))
    assert f"{hashlib.sha256(evidence.read('clip.mp4')).hexdigest()}  clip.mp4" in evidence.read("SHA256SUMS").decode()
    assert b'"reviewer": "admin"' in evidence.read("event.json")
    labelled = zipfile.ZipFile(io.BytesIO(client.get("/api/labelled-clips").content))
    assert sorted(name.partition("/")[0] for name in labelled.namelist()) == ["fire", "normal"]


def test_drawing_a_zone_saves_it_and_a_bad_one_changes_nothing(live, page):
    watching, _, client, site = live
    opened(page, live, "cameras")
    page.locator("#edited").select_option("now")
    page.wait_for_function("() => document.querySelector('#backdrop').currentSrc.includes('camera=now')")

    def draw(*corners):
        page.get_by_role("button", name="New zone").click()
        box = page.locator("#shapes").bounding_box()
        for x, y in corners:
            page.locator("#shapes").click(position={"x": x * box["width"], "y": y * box["height"]})
        page.get_by_role("button", name="Finish").click()
        page.get_by_role("button", name="Save to the site file").click()

    draw((0.25, 0.25), (0.75, 0.25), (0.5, 0.5))
    expect(page.locator("#toast")).to_contain_text("Saved")
    saved = site.read_text()
    assert "# By the gate" in saved and "# Staff only" in saved
    polygon = tomllib.loads(saved)["cameras"]["now"]["zones"]["zone-1"]["polygon"]
    assert np.allclose(polygon, [[192, 144], [576, 144], [384, 288]], atol=2)
    assert "zone-1" in watching.watcher.cameras["now"].site.site.cameras["now"].zones
    draw((0.1, 0.1), (0.4, 0.4), (0.4, 0.1), (0.1, 0.4))
    expect(page.locator("#refusal")).to_contain_text("zones.zone-2.polygon: the outline crosses itself")
    assert client.put("/api/drawing?camera=now", json={"version": "stale", "zones": {}}).status_code == 409
    assert site.read_text() == saved
    site.write_text(saved + "nonsense")
    assert "last sound version" in until(lambda: client.get("/api/status").json()["problems"])[0]
    site.write_text(saved)


@pytest.mark.parametrize("tab", ["live", "cameras", "settings"])
def test_it_fits_a_phone(live, page, tab):
    page.set_viewport_size({"width": 360, "height": 700})
    opened(page, live, tab)
    if tab == "live":
        page.wait_for_function("() => document.querySelector('img[alt=now]')?.naturalWidth === 720")
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
