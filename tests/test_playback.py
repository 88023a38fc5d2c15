"""Stored footage: entering it anywhere, its timeline, and its routes."""

import io
import os
import re
import shutil
import signal
import sqlite3
import ssl
import time
import zipfile
from contextlib import closing
from itertools import islice

import cv2
import httpx
import numpy as np
import polars as pl
import pytest
import trustme
from archives import FPS, H264, H265, SITE, START_S, as_dav, number_in, numbered, stopped_site
from hypothesis import given
from hypothesis import strategies as st
from servers import PASSWORD, free_port, logged_in

import oddsight
from oddsight.formats.remuxing import Mp4Copy
from oddsight.formats.video import Video
from oddsight.formats.video_seeking import SeekableVideo
from oddsight.insight.activity import active_spans_s
from oddsight.recording.recorder import recent_folder
from oddsight.store.coverage import covered
from oddsight.store.database import Database
from oddsight.store.second_masks import bars_of, masks_of, spans_of
from oddsight.store.segments import KeptSegments

FORMATS = {
    "a.mp4": H264,
    "a.mkv": H264,
    "a.ts": H264,
    "open.mp4": (*H264, "-x264-params", "open-gop=1"),
    "hevc.ts": H265,
    "hevc.mp4": H265,
    "a.h264": H264,
    "plain.h264": (*H264, "-bf", "0"),
    "a.avi": ("-c:v", "mpeg4", "-g", "20", "-q:v", "5"),
    "a.mpg": (*H264, "-bf", "0", "-f", "mpeg"),
    "a.wmv": ("-q:v", "5"),
    "a.mjpeg": ("-q:v", "9", "-strict", "-1"),
    "reset.ts": H264,
    "a.dav": (*H264, "-bf", "0", "-f", "h264"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_any_moment_of_any_format_is_found_and_copied(tmp_path, name):
    path, fps = numbered(tmp_path / name, 0, 90, *FORMATS[name]), FPS if name.endswith("mjpeg") else None
    if name == "a.dav":
        as_dav(path.rename(tmp_path / "raw.h264"), path)
    if name == "reset.ts":
        path.write_bytes(b"".join(numbered(path, first, 45).read_bytes() for first in (0, 45)))
    for t in (0, 0.35, 2.0, 3.99, 6.25, 8.8):
        with SeekableVideo(path, fps, 9) as video:
            frames = [(frame.t, number_in(frame.bgr())) for frame in islice(video.frames_from(t), 2)]
        first = int(FPS * t + 0.01)
        assert np.ravel(frames) == pytest.approx([first / FPS, first, (first + 1) / FPS, first + 1], abs=0.01), t
    with SeekableVideo(path, fps, 9) as video:
        assert (video.encoding is None) == (name in ("a.h264", "a.wmv"))
        if video.encoding is None:
            return
        with Mp4Copy(tmp_path / "copy.mp4", video) as copy:
            start_s, end_s = copy.append(video.packets_from(5.5))
    with Video(tmp_path / "copy.mp4") as video:
        shown = [(start_s + frame.t, number_in(frame.bgr()) / FPS) for frame in video.frames()]
    assert 3.5 <= start_s <= 5.51 and end_s == pytest.approx(9, abs=0.01) and len(shown) == round(FPS * (9 - start_s))
    assert np.abs(np.diff(shown)).max() < 0.01


@given(
    st.lists(st.tuples(st.integers(-4000, 9000), st.integers(1, 5000)), max_size=6),
    st.integers(-5000, 0),
    st.integers(30, 4000),
)
def test_masks_hold_the_very_seconds(spans, first_s, step_s):
    seconds = {second for start_s, length_s in spans for second in range(start_s, start_s + length_s)}
    masks = masks_of((start_s, start_s + length_s) for start_s, length_s in spans)
    assert [second for span in spans_of(masks) for second in range(*span)] == sorted(seconds)
    bars = bars_of(masks, edges_s := range(first_s, 20_000, step_s))
    for start_s in edges_s[:-1]:
        share = len(seconds.intersection(range(start_s, start_s + step_s))) / step_s
        drawn = sum(height for low, high, height in bars if low <= start_s < high)
        assert share - 1e-9 <= drawn < share + 0.1 and bool(drawn) == bool(share)


def test_a_parked_car_is_no_activity_but_a_standing_person_is():
    def rows(track, label, start_s, speed_px_s):
        t = pl.int_range(50, eager=True) / 10
        x = speed_px_s * t
        return pl.DataFrame(
            {"track": track, "label": label, "t": start_s + t, "x1": x, "y1": 0, "x2": x + 50, "y2": 50}
        )

    table = pl.concat([rows(1, "car", 0, 0.0), rows(2, "person", 20, 0.0), rows(3, "car", 40, 60.0)])
    assert active_spans_s(table) == [(20, 25), (40, 45)]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return stopped_site(tmp_path_factory.mktemp("stored"))


@pytest.fixture
def site(stored, tmp_path):
    return shutil.copytree(stored.parent, tmp_path / "site") / "site.toml"


def client_of(page):
    return logged_in(page.url, password=page.first_password.read_text().strip())


def played(client, tmp_path, camera, t, **more):
    """The start and end of a piece, and its frames."""
    answer = client.get("/api/footage/video", params={"camera": camera, "at_s": START_S + t, "length_s": 3} | more)
    (path := tmp_path / "piece.mp4").write_bytes(answer.raise_for_status().content)
    start_s, end_s = (float(answer.headers[f"oddsight-{name}"]) - START_S for name in ("start", "end"))
    with Video(path) as video:
        return start_s, end_s, [(start_s + frame.t, frame.bgr().copy()) for frame in video.frames()]


def test_pieces_follow_each_other_and_show_their_time(site, tmp_path):
    with oddsight.reviewing(site, port=0) as page:
        client = client_of(page)
        for camera, last_s in (("door", 29), ("hall", 19)):
            t, numbers = 5.3, set()
            while t < last_s:
                start_s, end_s, frames = played(client, tmp_path, camera, t)
                assert start_s <= t + 0.11 < end_s
                assert all(abs(number_in(bgr) / FPS - shown_s) < 0.15 for shown_s, bgr in frames)
                t, numbers = end_s, numbers | {number_in(bgr) for _, bgr in frames}
            assert numbers >= set(range(53, FPS * last_s))
        assert len(played(client, tmp_path, "hall", 0, length_s=9, speed=16)[2]) <= 6
        still = client.get("/api/footage/picture", params={"camera": "hall", "at_s": START_S + 13.45}).content
        assert number_in(cv2.imdecode(np.frombuffer(still, np.uint8), cv2.IMREAD_COLOR)) == 134


def test_gaps_activity_and_lost_files_are_told(site):
    with oddsight.reviewing(site, port=0) as page:
        client = client_of(page)

        def get(route, camera, t):
            return client.get(f"/api/footage/{route}", params={"camera": camera, "at_s": START_S + t})

        gap = get("video", "door", 45)
        assert gap.status_code == 404 and gap.json()["after_s"] == START_S + 60
        assert "no footage at 2026-03-01 23:38:45 CET; the footage before ends at 2026-03-01 23:38:30" in gap.text
        assert "none of its footage is kept" in get("video", "gone", 5).text
        assert get("video", "../door", 5).json() == {"detail": "no such camera"}
        assert [get("activity", "door", t).json()["at_s"] for t in (0, 13, 63)] == [START_S + 12, START_S + 62, None]
        rows = client.get("/api/footage/timeline", params={"from_s": START_S, "to_s": START_S + 100}).json()
        door = {key: np.subtract(rows[0][key], [START_S, START_S, 0]).tolist() for key in ("footage", "activity")}
        assert door == {"footage": [[0, 30, 1], [60, 70, 1]], "activity": [[12, 18, 1], [62, 65, 1]]}
        assert sorted((one["start"] - START_S, one["end"] - START_S) for one in rows[0]["events"]) == [
            (13, 16),
            (62, 65),
        ]
        assert [row["name"] for row in rows] == ["door", "hall", "gone"]
        (site.parent / "oddsight-state/recordings/door/20.mkv").unlink()
        assert "20.mkv, is no longer there" in get("video", "door", 25).text


def test_the_last_minutes_play_before_the_store_knows_of_them(site, tmp_path):
    start_s = round(time.time()) - 20
    path = recent_folder(site.parent / "oddsight-state/recordings", "door") / f"{start_s}000_320x180_a.mkv"
    os.utime(numbered(path, 0, 100), (start_s + 10, start_s + 10))
    with oddsight.reviewing(site, port=0) as page:
        client = client_of(page)
        assert client.get("/api/cameras").json()[0]["extent_s"][1] == start_s + 10
        assert number_in(played(client, tmp_path, "door", start_s + 4 - START_S)[2][0][1]) == 40


@pytest.mark.parametrize("privacy", ["blur", "skeleton"])
def test_a_privacy_mode_holds_for_footage_from_before_it(site, tmp_path, privacy):
    site.write_text(f'{SITE}[watch]\nprivacy = "{privacy}"')

    def pictures_in(data):
        (tmp_path / "got.mp4").write_bytes(data)
        with Video(tmp_path / "got.mp4") as video:
            return [frame.bgr().copy() for frame in video.frames()]

    with oddsight.reviewing(site, port=0) as page:
        client = client_of(page)
        event = next(one["id"] for one in client.get("/api/events").json()["events"] if one["start"] == 13)
        stills = f"/api/footage/picture?camera=door&at_s={START_S + 13}", f"/api/events/{event}/picture"
        pictures = [cv2.imdecode(np.frombuffer(client.get(one).content, np.uint8), cv2.IMREAD_COLOR) for one in stills]
        pictures += [bgr for _, bgr in played(client, tmp_path, "door", 13)[2]]
        pictures += pictures_in(client.get(f"/api/events/{event}/clip").content)
        client.post(f"/api/events/{event}/review", json={"verdict": "confirmed"})
        assert not zipfile.ZipFile(io.BytesIO(client.get("/api/labelled-clips").content)).namelist()
    oddsight.export(site, tmp_path / "a.zip", camera="door", since="23:38:12", until="23:38:14")
    pictures += pictures_in(zipfile.ZipFile(tmp_path / "a.zip").read("video.mp4"))
    for bgr in pictures:
        height, width = bgr.shape[:2]
        assert bgr[height // 2 :, width * 2 // 5 : width // 2, 1].std() < 25  # The source's is 100.
    with pytest.raises(oddsight.InputError, match="nobody may be shown sharp"):
        oddsight.export(site, tmp_path / "b.zip", camera="door", since="23:38:12", until="23:38:14", keep=[1])


def test_every_route_of_review_needs_a_login_and_a_viewer_exports_nothing(site):
    with oddsight.reviewing(site, port=0) as page:
        client = client_of(page)
        viewer = logged_in(page.url, "vic", oddsight.user(site, "vic"))
        event, paths = (
            client.get("/api/events").json()["events"][0]["id"],
            client.get("/api/openapi.json").json()["paths"],
        )
        assert "/api/footage/video" in paths and not any(path.startswith("/api/setup") for path in paths)
        for path, method in ((path, method) for path, methods in paths.items() for method in methods):
            address = re.sub(r"{\w+}", "1", path.replace("{event}", event)) + "?camera=door"
            if path not in ("/healthz", "/api/login"):
                assert httpx.request(method, page.url + address).status_code == 401, path
            is_own = path in (
                "/api/login",
                "/api/logout",
                "/api/password",
                "/api/tokens",
                "/api/search",
                "/api/changes",
            )
            if re.search("export|evidence|labelled|/log$", path) or not (method == "get" or is_own):
                assert viewer.request(method, address, json={}).status_code == 403, path
        for bad in ("nan", "inf", "1e300"):
            assert client.get(f"/api/footage/video?camera=door&at_s={bad}").status_code == 422


def test_the_timeline_follows_retention_and_an_upgrade_fills_it(site):
    def seconds(layer):
        with closing(database := Database(store)), database.reading() as connection:
            return (np.array(spans_of(covered(connection, "door", layer))) - START_S).tolist()

    store = site.parent / "oddsight-state/store.db"
    with closing(sqlite3.connect(store)) as connection:
        connection.executescript(
            "DROP TABLE counts; DROP TABLE crops; DROP TABLE descriptors; DROP TABLE sightings; DROP TABLE audit;"
            "DROP TABLE saved_searches; DROP TABLE coverage; DROP TABLE videos; DROP INDEX tracks_by_time;"
            "ALTER TABLE reviews DROP earlier;"
            "ALTER TABLE reviews DROP undoes; UPDATE alembic_version SET version_num = '0002'"
        )
    assert (seconds("footage"), seconds("activity")) == ([[0, 30], [60, 70]], [[0, 70]])
    with closing(database := Database(store)):
        kept = KeptSegments(database, "local", store.with_name("recordings"))
        kept.trim(kept.bytes - 1, 0)
    assert seconds("footage") == [[10, 30], [60, 70]]


def test_the_command_serves_https_with_the_given_password_until_ctrl_c(site, process, tmp_path, cli):
    authority, port = trustme.CA(), free_port()
    (issued := authority.issue_cert("127.0.0.2")).cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    authority.configure_trust(trust := ssl.create_default_context())
    options = (
        "--port",
        port,
        "--host",
        "127.0.0.2",
        "--tls-cert",
        tmp_path / "cert.pem",
        "--tls-key",
        tmp_path / "key.pem",
    )
    server = process("review", site, *options, env=os.environ | {"ODDSIGHT_ADMIN_PASSWORD": PASSWORD})
    url = server.stdout.readline().split()[-1]
    assert url == f"https://127.0.0.2:{port}"
    assert httpx.post(f"{url}/api/login", json={"user": "admin", "password": PASSWORD}, verify=trust).is_success
    server.send_signal(signal.SIGINT)
    assert server.wait() == 0
    assert "--trusted-proxy" in cli("review", site, "--trusted-proxy", "nonsense").output
