"""From an empty folder to a first alert in the browser, and changes while `watch` runs."""

import contextlib
import json
import ssl
import tomllib

import cv2
import httpx
import pytest
import trustme
from onvif_camera import OnvifCamera
from playwright.sync_api import expect
from scenes import DOOR, film, moving_pattern
from servers import MediaMtx, Receiver, logged_in, until
from test_live import with_key_frames
from test_web import events, opened

import oddsight
from oddsight.formats.video import Video

LOGIN = {"user": "guard", "password": MediaMtx.SECRET}


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    with MediaMtx(trustme.CA().issue_cert("camera.example")) as server:
        server.feed(moving_pattern(folder / "small.mp4", 3, "640x360"), "small")
        server.feed(moving_pattern(folder / "large.mp4", 3, "1024x768"), "large")
        yield server


@pytest.fixture
def live(networks, tmp_path):
    with contextlib.chdir(tmp_path), oddsight.watching(port=0, recognition=False, pose=False) as live:
        password = live.first_password.read_text().strip()
        yield live, password, logged_in(live.url, password=password), tmp_path / "site.toml"


def health(client):
    return {camera["name"]: camera for camera in client.get("/api/status").json()["cameras"]}


def test_from_an_empty_folder_to_a_test_alert_on_a_phone(live, cameras, page):
    watching, _, client, site = live
    profiles = {"main": (1024, 768, cameras.address("large", "")), "sub": (640, 360, cameras.address("small", ""))}
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(watching.url)
    expect(page.get_by_text("first-password.txt")).to_be_visible()
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(live[1])
    page.get_by_role("button", name="Log in").click()
    with OnvifCamera(*LOGIN.values(), profiles) as camera, Receiver() as ntfy:
        page.get_by_role("button", name="Add a camera").click()
        for label, text in {"Camera name": "Door", "Address": camera.host, "Camera user": "guard"}.items():
            page.get_by_label(label).fill(text)
        for password, result in (("wrong", "the password is wrong"), (MediaMtx.SECRET, "It works, at 640×360")):  # noqa: RUF001
            page.get_by_label("Camera password").fill(password)
            page.get_by_role("button", name="Test", exact=True).click()
            expect(page.locator("#camera-result")).to_contain_text(result)
        page.get_by_role("button", name="Save camera").click()
        expect(page.locator("#camera-list")).to_contain_text("learning")
        page.get_by_role("button", name="Add a phone").click()
        page.get_by_label("Send to").fill(f"ntfy://{ntfy.place}/hush")
        page.get_by_role("button", name="Save destination").click()
        page.get_by_role("button", name="Send a test").click()
        expect(page.locator("#destination-list")).to_contain_text("The test was delivered")
        ((path, _, body),) = ntfy.taken
        assert path.startswith("/hush") and body[:2] == b"\xff\xd8"
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360

    told = [site.read_text(), page.content(), *(client.get(f"/api/{path}").text for path in ("setup", "status"))]
    assert not any(secret in text for text in told for secret in ("w0rd", "hush"))
    secrets = site.with_name("oddsight-state") / "secrets.json"
    assert secrets.stat().st_mode & 0o077 == 0 and MediaMtx.SECRET in json.loads(secrets.read_text()).values()
    with Video(until(lambda: [one for one in site.parent.rglob("*.mkv") if one.stat().st_size > 50_000])[0]) as video:
        assert video.size == (1024, 768)

    page.on("dialog", lambda dialog: dialog.accept())
    for table in ("#camera-list", "#destination-list"):
        page.locator(table).get_by_role("button", name="Remove").click()
        expect(page.locator(table)).to_contain_text("yet")
    assert not health(client) and json.loads(secrets.read_text()) == {}


def test_a_camera_is_mended_and_trusted_with_no_restart(live, cameras):
    client = live[2]
    form = {"name": "a", "address": f"rtsps://127.0.0.1:{cameras.tls_port}/small"} | LOGIN
    form["certificate"] = client.post("/api/setup/cameras/test", json=form).json()["fingerprint"]
    client.post("/api/setup/cameras", json=form | {"password": "wrong"}).raise_for_status()
    until(lambda: "the password is wrong" in health(client)["a"]["problem"])
    client.put("/api/setup/cameras", json=form).raise_for_status()
    until(lambda: health(client)["a"]["size"] == [640, 360])
    (shown,) = client.get("/api/setup").json()["cameras"]
    client.put("/api/setup/cameras", json=shown | {"record": "all"}).raise_for_status()
    assert (health(client)["a"]["record"], health(client)["a"]["connections"]) == ("all", 1)
    elsewhere = client.post("/api/setup/cameras/test", json=shown | {"address": "rtsp://127.0.0.1:1/small"})
    assert "type the password again" in elsewhere.json()["detail"]


def test_the_page_takes_no_file_and_no_other_protocol_and_a_bad_edit_is_named_at_once(live, monkeypatch):
    _, _, client, site = live
    sound = site.read_text()
    monkeypatch.setenv("PRIVATE", "hunter2")
    for address in ("site.toml", "/dev/video0", "file:site.toml", "concat:a|b", "v4l2:0", "rtsp://${PRIVATE}/a"):
        for path in ("", "/test"):
            assert client.post(f"/api/setup/cameras{path}", json={"name": "a", "address": address}).status_code == 422
    for url in ("syslog://", "file:site.toml", "discord://1/abc?template=site.toml", "${PRIVATE}"):
        assert client.post("/api/setup/destinations", json={"kind": "notify", "url": url}).status_code == 422
    assert site.read_text() == sound
    for text, named in {
        'cameras.a.source = "nope.mp4"': "cameras.a.source: it is neither",
        'webhooks = [{ url = "htp://127.0.0.1", secret = "k" }]': "webhooks.0.url: it must begin",
        'mqtt.host = "${NOT_SET}"': "NOT_SET is not set",
    }.items():
        site.write_text(text)
        until(lambda: named in str(client.get("/api/status").json()["problems"]))  # noqa: B023


def test_zones_follow_a_picture_of_the_same_shape_and_can_be_redrawn_on_another(live, cameras, street, tmp_path):
    watching, _, client, site = live
    address = cameras.address("yard", f"guard:{MediaMtx.SECRET}@")
    site.write_text(f'[cameras.yard]\nsource = "{address}"{DOOR.format("yard")}')

    def show(size, pictures):
        video = with_key_frames(film(tmp_path / "a.mp4", [cv2.resize(picture, size) for picture in pictures]))
        feeder = cameras.feed(video, "yard")
        until(lambda: health(client).get("yard", {}).get("size") == list(size))
        return feeder, video

    for size in ((768, 576), (384, 288), (640, 360)):
        feeder, video = show(size, street.frames[:10])
        zones = watching.watcher.cameras["yard"].session.site.site.cameras["yard"].zones
        drawn = tomllib.loads(site.read_text())["cameras"]["yard"]["zones"]["door"]["polygon"]
        if size != (640, 360):
            assert zones["door"].polygon == [(x * size[0] / 768, y * size[0] / 768) for x, y in drawn]
            feeder.kill()
            feeder.wait()
            video.unlink()
    assert not zones and "Draw them again" in until(lambda: events(client, kind="camera-failing"))[0]["reason"]
    assert client.get("/api/picture?camera=yard").is_success
    drawing = {"version": None, "size": [640, 360], "zones": {"door": {"polygon": [[0, 0], [99, 0], [99, 99]]}}}
    client.put("/api/drawing?camera=yard", json=drawing).raise_for_status()
    until(lambda: not health(client)["yard"]["problem"])
    feeder.kill()


def test_accounts_survive_a_second_tab_and_a_reset(live, page):
    watching, password, client, _ = live
    client.put("/api/users/ann", json={"role": "admin"})
    assert client.put("/api/users/admin", json={}).status_code == 422
    assert (
        logged_in(watching.url, "ann", client.put("/api/users/ann", json={}).json()["password"])
        .get("/api/users")
        .is_success
    )
    opened(page, live, "settings")
    page.request.post(f"{watching.url}/api/login", data={"user": "admin", "password": password})
    page.get_by_role("button", name="An hour").click()
    expect(page.locator("#armed")).to_contain_text("Disarmed")
    for again in ("another password", "a new password"):
        for label, text in {"Password": password, "New password": "a new password", "The same again": again}.items():
            page.get_by_label(label, exact=True).fill(text)
        assert watching.first_password.is_file()
        page.get_by_role("button", name="Change").click()
        expect(
            page.get_by_text("differ") if again == "another password" else page.get_by_role("button", name="Log in")
        ).to_be_visible()
    assert not watching.first_password.exists()


def test_https_and_a_trusted_proxy(networks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ODDSIGHT_ADMIN_PASSWORD", "a password for tests")
    issued, login = (
        (authority := trustme.CA()).issue_cert("127.0.0.1"),
        {"user": "admin", "password": "a password for tests"},
    )
    issued.cert_chain_pems[0].write_to_path("cert.pem")
    issued.private_key_pem.write_to_path("key.pem")
    authority.configure_trust(trust := ssl.create_default_context())
    options = {"port": 0, "recognition": False, "pose": False, "tls_cert": "cert.pem", "trusted_proxy": "127.0.0.2"}
    with pytest.raises(oddsight.InputError, match="and its key"), oddsight.watching(**options):
        pass
    with oddsight.watching(**options, tls_key="key.pem") as live:
        assert "Secure" in httpx.post(f"{live.url}/api/login", json=login, verify=trust).headers["set-cookie"]
        for own_address, last in (("127.0.0.2", 401), ("127.0.0.3", 429)):
            client = httpx.Client(base_url=live.url, transport=httpx.HTTPTransport(trust, local_address=own_address))
            for number in range(6):
                guess, header = {"user": own_address, "password": "x"}, {"X-Forwarded-For": f"192.0.2.{number}"}
                answer = client.post("/api/login", json=guess, headers=header)
            assert answer.status_code == last
