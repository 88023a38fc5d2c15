"""`review` and `export` on a day of 1080p, and the timeline of a month. It needs about 6 GB of scratch space."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import common
import numpy as np
from playwright.sync_api import sync_playwright

import oddsight
from oddsight.formats.site_file import read_site
from oddsight.store import schema
from oddsight.store.coverage import mark
from oddsight.store.database import Database
from oddsight.store.rows import LOCAL_NODE, Entry
from oddsight.store.state import State

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import scenes
from archives import START_S, event_at
from servers import PASSWORD, free_port, listens, logged_in, until

DAY_S = 86_400
_CODECS = {
    "H.264": ["-c:v", "libx264", "-preset", "veryfast", "-b:v", "4M"],
    "H.265": ["-c:v", "libx265", "-preset", "ultrafast", "-b:v", "2M", "-x265-params", "log-level=0:open-gop=0"],
}
_UNTIL_MOVING = """() => new Promise((done) => addEventListener("pointerdown", (press) => {
  const earlier = document.querySelector("#playback video");
  let first;
  (function look() {
    const video = document.querySelector("#playback video");
    if (video && video !== earlier && video.readyState >= 2) first ??= video.currentTime;
    if (video?.currentTime > first + 0.04) done((performance.now() - press.timeStamp) / 1000);
    else requestAnimationFrame(look);
  })();
}, { once: true, capture: true }))"""


@cache
def ten_seconds(data, scratch, codec):
    """1080p at 25 frames a second, with a sensor's noise and a key frame every two seconds."""
    picture = ["-t", "10", "-vf", "scale=1920:1080,fps=25,noise=alls=6:allf=t", "-g", "50", "-bf", "0"]
    path = scratch / f"{codec}.mkv"
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", data / "pets2009/s2l1.mp4", *picture, *_CODECS[codec], path], check=True
    )
    return path


def new_site(scratch):
    (path := Path(tempfile.mkdtemp(dir=scratch), "site.toml")).write_text('timezone = "UTC"')
    (state := State(read_site(path))).create()
    return path, state


def recorded_day(scratch, segment):
    """As `record = "all"` keeps it. The segments are links to one file."""
    path, state = new_site(scratch)
    rows = []
    for start_s in np.arange(START_S, START_S + DAY_S, 10).tolist():
        os.link(segment, state.recordings / (name := f"{start_s}.mkv"))
        rows.append({"path": name, "start_s": start_s, "end_s": start_s + 9.96})
    with closing(state.database), state.database.writing() as connection:
        common_part = {"node": LOCAL_NODE, "camera": "a", "written_s": time.time(), "bytes": 1}
        connection.execute(schema.segments.insert(), [row | common_part for row in rows])
        mark(connection, LOCAL_NODE, "a", "footage", [(START_S, START_S + DAY_S)])
    return path


def scanned_day(scratch, segment, suffix):
    """A scan's result that names one file of an hour for each hour. Really scanning them would take an hour too."""
    hour, result = scratch / f"hour{suffix}", Path(tempfile.mkdtemp(dir=scratch))
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", "359", "-i", segment, "-c", "copy", "-y", hour], check=True
    )
    oddsight.scan(scenes.saved(scratch / "a.csv", scenes.crowd(5)), result, timezone="UTC")
    starts_s = np.arange(START_S, START_S + DAY_S, 3600).tolist()
    rows = [{"origin_s": one, "start_s": one, "end_s": one + 3600, "clip": str(one)} for one in starts_s]
    with closing(database := Database(result / "store.db")), database.writing() as connection:
        connection.execute(schema.videos.insert(), [row | {"camera": "a", "paths": [str(hour)]} for row in rows])
        mark(connection, LOCAL_NODE, "a", "footage", [(START_S, START_S + DAY_S)])
    return result


def days(options, scratch):
    for codec, suffix in (("H.264", ".mp4"), ("H.265", ".ts")):
        segment = ten_seconds(options.data, scratch, codec)
        yield f"{codec}, recorded", recorded_day(scratch, segment)
        yield f"{codec}, hour-long {suffix}", scanned_day(scratch, segment, suffix)


@contextmanager
def served(source):
    """The server has a process of its own. Gives a client, a page that is logged in, and that process."""
    url, environment = f"http://127.0.0.1:{(port := free_port())}", os.environ | {"ODDSIGHT_ADMIN_PASSWORD": PASSWORD}
    command = [sys.executable, "-m", "oddsight", "review", source, "--port", str(port)]
    with (
        subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server,
        sync_playwright() as driver,
    ):
        try:
            until(lambda: listens(port))
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(base_url=url, viewport={"width": 1280, "height": 800})
            page.request.post("/api/login", data={"user": "admin", "password": PASSWORD})
            yield logged_in(url), page, server
        finally:
            server.terminate()


def click(options, scratch):
    """From a press on the timeline, while other footage plays, until the new picture has moved on by a frame."""
    for name, source in days(options, scratch):
        with served(source) as (_, page, _):
            page.goto(f"/#playback?camera=a&at={START_S + 5}&from={START_S}&to={START_S + DAY_S}")
            page.wait_for_selector("#playback video")
            box, waits_s = page.get_by_label("Timeline of a").bounding_box(), []
            for share in np.random.default_rng(0).uniform(0.02, 0.98, 20):
                page.wait_for_timeout(1000)
                page.evaluate(f"() => {{ window.moved = ({_UNTIL_MOVING})() }}")
                page.mouse.click(box["x"] + share * box["width"], box["y"] + 20)
                waits_s.append(page.evaluate("window.moved"))
            speeds = [played_s(page, speed) / 10 for speed in (1, 4, 16)]
            common.row(name, "median, most", statistics.median(waits_s), max(waits_s), "speeds of 1, 4 and 16", *speeds)


def played_s(page, speed):
    """In ten seconds."""
    page.get_by_label("Speed").select_option(str(speed))
    page.wait_for_timeout(2000)
    return page.evaluate("""async () => {
      const now = () => Date.parse(document.querySelector("#playback .clock").textContent) / 1000;
      const before = now();
      await new Promise((done) => setTimeout(done, 10000));
      return now() - before;
    }""")


def timeline(options, scratch):
    """Each camera has a thousand bursts of activity a day, and footage around each."""
    random, month_s = np.random.default_rng(0), 30 * DAY_S
    for events_per_day in (5, 50):
        path, state = new_site(scratch)
        with closing(state.database), state.database.writing() as connection:
            for camera in (f"{number:02}" for number in range(16)):
                starts_s = START_S + random.uniform(0, month_s, 30_000)
                for layer, length_s in (("activity", 10), ("footage", 40)):
                    mark(connection, LOCAL_NODE, camera, layer, ((one, one + length_s) for one in starts_s.tolist()))
                times_s = random.choice(month_s, 30 * events_per_day, replace=False).tolist()
                connection.execute(
                    schema.events.insert(), [Entry(event_at(t, camera), False).row(LOCAL_NODE) for t in times_s]
                )
        with served(path) as (client, page, _):
            span = {"from_s": START_S, "to_s": START_S + month_s, "bins": 416}
            answers_s = [client.get("/api/footage/timeline", params=span).elapsed.total_seconds() for _ in range(9)]
            page.goto(f"/#playback?camera=00&at={START_S - 9999}&from={START_S}&to={START_S + month_s}&paused=1")
            page.wait_for_selector(".activity[d^=M]", state="attached")
            page.wait_for_timeout(4000)
            drawn_s = [page.evaluate(_REDRAW) for _ in range(9)]
            figures_ms = (f"{1000 * statistics.median(one):.0f} ms" for one in (answers_s, drawn_s))
            common.row(f"{16 * 30 * events_per_day:,} events", "the answer, and until it is drawn", *figures_ms)


_REDRAW = """async () => {
  const { refresh } = await import("./static/playback.js");
  const started = performance.now();
  document.querySelector("#playback .timeline").remove();
  while (!document.querySelector("#playback .timeline")) await refresh();  // The page's own refresh may overtake it.
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - started) / 1000;
}"""


def export(options, scratch):
    """Ten minutes, from the middle of an hour."""
    for name, source in days(options, scratch):
        stretch = ["--camera", "a", "--since", "2026-03-02T10:03:07", "--until", "10:13:07", "-o", scratch / "a.zip"]
        times_s = []
        for _ in range(3):
            started_s = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "oddsight", "export", source, *stretch], check=True, capture_output=True
            )
            times_s.append(time.perf_counter() - started_s)
            size_mb = (scratch / "a.zip").stat().st_size / 1e6
            (scratch / "a.zip").unlink()
        with served(source) as (client, _, _):
            client.get("/api/cameras")
            started_s, body = time.perf_counter(), {"since_s": START_S + 41_107, "until_s": START_S + 41_707}
            address = f"/api/exports/{client.post('/api/exports?camera=a', json=body).json()['id']}"
            until(lambda: json.loads(client.get(address).text)["manifest"])  # noqa: B023
            app_s = time.perf_counter() - started_s
            client.delete(address)
        common.row(name, f"{size_mb:.0f} MB", "the command, and the app", statistics.median(times_s), app_s)


if __name__ == "__main__":
    common.run_parts(common.parser(__doc__), click, timeline, export)
