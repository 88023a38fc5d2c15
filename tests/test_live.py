"""`watch` against real cameras, brokers and databases."""

import base64
import hashlib
import hmac
import json
import signal
import subprocess
import time
from collections import namedtuple

import cv2
import numpy as np
import pytest
import servers
from replays import listed, replayed
from scenes import DOOR, film
from servers import MediaMtx, Mosquitto, Receiver, WatchProcess, logged_in, until

import oddsight
from oddsight.detection.scheduler import DetectorScheduler
from oddsight.formats.streams import Stream, StreamSource
from oddsight.formats.video import Video
from oddsight.store import retention


@pytest.fixture(scope="module")
def crossing(street, tmp_path_factory):
    return film(tmp_path_factory.mktemp("crossing") / "crossing.mp4", street.crossing())


def with_key_frames(video):
    """One each second, as a camera sends."""
    path = video.with_name("broadcast.mp4")
    subprocess.run([servers.program("ffmpeg"), "-v", "error", "-i", video, "-g", "10", "-bf", "0", path], check=True)
    return path


@pytest.fixture(scope="module")
def broadcast(crossing):
    return with_key_frames(crossing)


def site_file(folder, source, more="", camera=""):
    (path := folder / "site.toml").write_text(
        f'{more}\n[cameras.yard]\nsource = "{source}"\n{camera}{DOOR.format("yard")}'
    )
    return path


def test_a_camera_to_the_broker_a_webhook_and_a_phone_through_an_outage(tmp_path, broadcast):
    with MediaMtx() as cameras, Mosquitto() as broker, Receiver() as receiver:
        outputs = f"""
            mqtt = {{ host = "127.0.0.1", port = {broker.port} }}
            webhooks = [{{ url = "http://{receiver.place}/hook", secret = "key" }}]
            notify = [{{ url = "json://{receiver.place}/phone", kinds = "zone-entry" }},
                      {{ url = "json://{receiver.place}/grave", severity = "critical" }}]
            cameras.dead.source = "rtsp://guard:{MediaMtx.SECRET}@127.0.0.1:{servers.free_port()}/x"
        """
        broker.subscribe()
        feeder = cameras.feed(broadcast, "yard")
        with WatchProcess(site_file(tmp_path, cameras.address("yard"), outputs)) as watch:
            client = watch.client()
            entry = until(lambda: [one for one in broker.events() if one["event"]["kind"] == "zone-entry"])[0]
            assert (entry["type"], entry["event"]["zone"]) == ("new", "door")
            phone = until(lambda: receiver.messages("/phone"))[0]
            assert phone["title"] == "Zone entry at yard"
            assert base64.b64decode(phone["attachments"][0]["base64"])[:2] == b"\xff\xd8"
            _, headers, body = until(lambda: [one for one in receiver.taken if one[0] == "/hook"])[0]
            signature = hmac.new(b"key", f"{headers['Oddsight-Timestamp']}.".encode() + body, hashlib.sha256)
            assert headers["Oddsight-Signature"] == f"sha256={signature.hexdigest()}"
            config = json.loads(broker.on("homeassistant/binary_sensor/oddsight_yard/alert/config")[0])
            assert "ON" in until(lambda: broker.on(config["state_topic"]))

            feeder.send_signal(signal.SIGSTOP)  # The connection stays, and goes silent.
            until(lambda: [one for one in broker.events() if (one["type"], one["id"]) == ("end", entry["id"])])
            until(lambda: listed(client, camera="yard", kind="camera-offline"))
            feeder.kill()
            cameras.feed(broadcast, "yard")
            until(lambda: not listed(client, camera="yard", kind="camera-offline")[0]["open"])
            assert listed(client, camera="dead", kind="camera-offline")[0]["open"]
            assert until(lambda: client.get(f"/api/events/{entry['id']}/clip").is_success)
            assert not receiver.messages("/grave")

            paths = ["/api/status", "/api/events", "/metrics", "/api/drawing?camera=dead", "/api/drawing?camera=yard"]
            said = [client.get(path).text for path in paths] + [watch.log.read_text(), str(broker.heard)]
            assert "Camera dead" in watch.log.read_text()
            assert not any("w0rd" in text for text in said)
        until(lambda: broker.on("oddsight/available") == ["online", "offline"])


def test_a_stay_is_unbroken_by_a_reconnect(tmp_path, street):
    standing = film(tmp_path / "standing.mp4", (street.swaying((500, 420), index) for index in range(50)))
    with MediaMtx() as cameras:
        feeder = cameras.feed(video := with_key_frames(standing), "yard")
        with WatchProcess(site_file(tmp_path, cameras.address("yard")), "--no-recognition", "--no-pose") as watch:
            client = watch.client()
            (first,) = until(lambda: listed(client, kind="zone-entry"))
            feeder.kill()
            feeder.wait()
            cameras.feed(video, "yard")
            until(lambda: client.get("/api/status").json()["cameras"][0]["connections"] > 1)
            seen_until_s = listed(client, kind="zone-entry")[0]["end"]
            until(lambda: listed(client, kind="zone-entry")[0]["end"] > seen_until_s + 6)
            assert [(one["id"], one["open"]) for one in listed(client, kind="zone-entry")] == [(first["id"], True)]


def test_what_was_stored_is_delivered_after_a_kill_and_a_dead_receiver(tmp_path, crossing, postgres):
    with Receiver() as receiver:
        receiver.status = 503
        outputs = (
            f'watch.database = "{postgres}"\nwebhooks = [{{ url = "http://{receiver.place}/hook", secret = "k" }}]'
        )
        site = site_file(tmp_path, crossing, outputs, "loop = true")
        with WatchProcess(site, "--no-recognition", "--no-pose") as watch:
            client = watch.client()
            first = until(lambda: listed(client))[0]
        receiver.status = 200
        with WatchProcess(site, "--no-recognition", "--no-pose") as watch:
            client = watch.client()
            until(lambda: "end" in [one["type"] for one in receiver.messages() if one["id"] == first["id"]])
            assert receiver.messages()[0]["type"] == "new"
            assert not client.get(f"/api/events/{first['id']}").json()["open"]
            clip = until(lambda: client.get(f"/api/events/{first['id']}").json()["video"])
            assert clip["start"] <= first["start"] and client.get(f"/api/events/{first['id']}/clip").is_success
            watch.process.terminate()
            assert watch.process.wait(60) == 0


def test_a_replay_gives_the_events_of_a_causal_scan(tmp_path, street, walk, monkeypatch):
    running = [street.with_people((x, 380)) for x in np.linspace(60, 700, 26)]
    video = film(tmp_path / "busy.mp4", [street.empty] * 10 + running + street.frames[:70])
    points = "[cameras.yard.ground]\nimage = [[0, 570], [760, 570], [700, 150], [60, 150]]\n"
    points += (
        "world = [[0, 0], [11, 0], [16, 18], [-5, 18]]\n[cameras.yard.lines.kerb]\npoints = [[500, 100], [500, 500]]"
    )
    site = site_file(tmp_path, video.name, 'watch.models = "model"', points)
    oddsight.learn(walk, tmp_path / "model", site=site, camera="yard")
    scan = oddsight.scan(video, model=tmp_path / "model", site=site, causal=True)

    def gist(event):
        return event["start"], event["end"], event["kind"], event["tracks"], event["score"], event["reason"]

    with replayed(site, monkeypatch, recognition=True) as client:
        until(lambda: not any(event["open"] for event in listed(client)))
        live = listed(client)
    assert {"running", "line-crossing"} <= {one["kind"] for event in scan.events for one in event.findings}
    assert sorted(map(gist, live)) == sorted(gist(vars(event)) for event in scan.events)
    stored = oddsight.track(site).sort("frame", "track")
    assert np.allclose(
        stored.select("x", "y", "x1"), scan.tracks.sort("frame", "track").select("x", "y", "x1"), atol=1e-3
    )
    assert len(oddsight.flows(site).routes) > 3
    assert len(oddsight.scan(site).context)
    with pytest.raises(oddsight.InputError, match="no stored tracks"):
        oddsight.flows(site, until="2001-01-01")


@pytest.mark.long
def test_a_covered_a_frozen_and_a_turned_camera(tmp_path, street, monkeypatch):
    turned = [np.ascontiguousarray(picture[::-1]) for picture in street.frames[:24]]
    pictures = (
        street.frames[:14] + [np.full_like(street.empty, 40)] * 8 + street.frames[14:20] + [street.empty] * 24 + turned
    )
    site = site_file(tmp_path, film(tmp_path / "a.mp4", pictures, rate=1), "watch.frozen_s = 6")
    with replayed(site, monkeypatch, pose=False) as client:
        faults = until(lambda: [event for event in listed(client)[::-1] if event["kind"].startswith("camera-")])
        assert [event["kind"] for event in faults] == ["camera-blocked", "camera-frozen", "camera-moved"]
    assert len(list(tmp_path.glob("oddsight-state/normal/*/*/model.json"))) == 2


def test_what_it_learns_outlasts_a_restart(tmp_path, street, monkeypatch):
    site, watched_s = site_file(tmp_path, film(tmp_path / "a.mp4", street.frames[:70])), []
    for _ in range(2):
        with replayed(site, monkeypatch, pose=False):
            pass
        (model,) = tmp_path.glob("oddsight-state/normal/*/*/model.json")
        watched_s.append(json.loads(model.read_text())["cameras"][0]["watched_s"])
    assert watched_s == pytest.approx([6.9, 13.8], abs=0.2)


def test_a_full_disk_stops_clips_and_recording_but_not_alerts(tmp_path, crossing, monkeypatch):
    monkeypatch.setattr(retention.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    with Receiver() as receiver:
        site = site_file(tmp_path, crossing, f'webhooks = [{{ url = "http://{receiver.place}/hook", secret = "k" }}]')
        with replayed(site, monkeypatch) as client:
            until(lambda: len(receiver.messages()) >= 2)
            assert "yard is not recorded: the disk is nearly full" in client.get("/api/status").json()["problems"]
            assert 'oddsight_problems{part="recording"} 1.0' in client.get("/metrics").text
    assert not [*tmp_path.rglob("clips/*/*"), *tmp_path.rglob("*.mkv")]


def test_alerts_go_out_while_the_database_is_down(tmp_path, street, postgres, postgres_server, monkeypatch):
    monkeypatch.setenv("ODDSIGHT_ADMIN_PASSWORD", servers.PASSWORD)
    with Receiver() as receiver:
        outputs = (
            f'watch.database = "{postgres}"\nwebhooks = [{{ url = "http://{receiver.place}/hook", secret = "k" }}]'
        )
        site = site_file(tmp_path, film(tmp_path / "a.mp4", street.crossing(before_s=3)), outputs)
        with oddsight.watching(site, port=0, speed=0.9, recognition=False) as live:  # No frame is dropped.
            (client := logged_in(live.url)).get("/api/status")
            postgres_server.stop()
            try:
                assert any("the store" in text for text in client.get("/api/status").json()["problems"])
                until(lambda: [one for one in receiver.messages() if one["type"] == "end"])
            finally:
                postgres_server.start()
            assert until(lambda: listed(client))[0]["id"] == receiver.messages()[0]["id"]


@pytest.mark.parametrize("privacy", ["blur", "skeleton"])
def test_privacy_holds_for_pictures_and_clips(tmp_path, crossing, street, monkeypatch, privacy):

    with replayed(site_file(tmp_path, crossing, f'watch.privacy = "{privacy}"'), monkeypatch) as client:
        event = until(lambda: listed(client))[0]["id"]
        until(lambda: client.get(f"/api/events/{event}").json()["video"])
        (tmp_path / "clip.mp4").write_bytes(client.get(f"/api/events/{event}/clip").content)
        picture = cv2.imdecode(np.frombuffer(client.get(f"/api/events/{event}/picture").content, np.uint8), 1)
    assert not list(tmp_path.rglob("*.mkv"))
    with Video(tmp_path / "clip.mp4") as video:
        for shown in (picture, next(video.frames()).bgr()):
            assert (
                cv2.Laplacian(shown[:150], cv2.CV_32F).std()
                < 0.15 * cv2.Laplacian(street.empty[:150], cv2.CV_32F).std()
            )


def test_under_overload_each_camera_says_so_and_still_alerts(tmp_path, crossing, monkeypatch):
    detect = DetectorScheduler.detect
    monkeypatch.setattr(DetectorScheduler, "detect", lambda *arguments: time.sleep(1) or detect(*arguments))
    (site := tmp_path / "site.toml").write_text(
        "".join(f'[cameras.{name}]\nsource = "{crossing}"\nloop = true\n{DOOR.format(name)}\n' for name in "abc")
    )
    monkeypatch.setenv("ODDSIGHT_ADMIN_PASSWORD", servers.PASSWORD)
    with oddsight.watching(site, port=0, recognition=False, pose=False) as live:
        client = logged_in(live.url)
        until(lambda: 'oddsight_camera_overloaded{camera="a"} 1.0' in client.get("/metrics").text)
        until(lambda: {event["camera"] for event in listed(client, kind="zone-entry")} == set("abc"))


def test_motion_jpeg_over_http_is_timed_as_it_arrives(crossing):
    address = f"http://127.0.0.1:{servers.free_port()}/camera"
    command = [
        servers.program("ffmpeg"),
        "-v",
        "quiet",
        "-re",
        "-i",
        crossing,
        "-t",
        "4",
        "-f",
        "mpjpeg",
        "-listen",
        "1",
    ]

    def opened():
        try:
            return Stream(StreamSource(address))
        except oddsight.InputError:
            return None

    with subprocess.Popen([*command, address], stdin=subprocess.DEVNULL), until(opened) as stream:
        pre_roll, times_s = stream.record(10), [frame.t for frame in stream.frames()]
    assert len(times_s) == 40 and times_s[-1] > 2  # Its own stamps would say 1.6 s.
    assert len(list(pre_roll.excerpt().frames_between(-1, 10))) >= 39


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('cameras.a.source = "rtsp://u:${NOT_SET}@127.0.0.1/x"', "cameras.a.source: the environment variable NOT_SET"),
        ('cameras.a.source = "rtps://u:hunter2@127.0.0.1/x"', "cameras.a.source: it is neither"),
        ("cameras.a = {}", "cameras.a.source"),
        ("{camera}\nwatch.keep_dys = 3", "watch.keep_dys: unknown key"),
        ('{camera}\nwatch.database = "mysql://u:hunter2@127.0.0.1"', "watch.database"),
        ('{camera}\nnotify = [{ url = "nonsense://hunter2" }]', "notify.0.url"),
        ('{camera}\nmqtt = { host = "127.0.0.1", cameras = "b" }', "mqtt.cameras"),
        ('{camera}\ncameras.a.zones.z = { units = "metres", polygon = [[0,0],[1,0],[1,1]] }', "cameras.a.zones.z"),
        ("{camera}\ncameras.a.size = [1920, 1080]", "the footage is 768x576"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, cli, crossing, text, named):
    (tmp_path / "site.toml").write_text(text.replace("{camera}", f'cameras.a.source = "{crossing}"'))
    result = cli("watch", tmp_path / "site.toml", "--port", 0)
    assert (result.exit_code, named in result.output, "hunter2" in result.output) == (2, True, False)
    assert not list(tmp_path.rglob("store.db"))


def test_an_incident_keeps_its_id_as_it_grows(tmp_path, street, monkeypatch):
    pictures = [street.with_people((x, 400)) for x in np.linspace(100, 550, 70)]
    with Receiver() as receiver:
        hook = f'webhooks = [{{ url = "http://{receiver.place}/hook", secret = "k" }}]'
        site = site_file(
            tmp_path, film(tmp_path / "a.mp4", pictures), hook, "lines.gate.points = [[170, 0], [170, 576]]"
        )
        with replayed(site, monkeypatch):
            until(lambda: "end" in [one["type"] for one in receiver.messages()])
        steps = [(one["type"], one["event"]["kind"]) for one in receiver.messages()]
        assert steps == [("new", "line-crossing"), ("update", "zone-entry"), ("end", "zone-entry")]
        assert len({one["id"] for one in receiver.messages()}) == 1
