"""`watch` against real servers on loopback: cameras held, delay, recovery, kills, memory, and a large store."""

import bisect
import json
import random
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import islice
from pathlib import Path

import common
import cv2
import numpy as np

from oddsight.formats.video import Video

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import scenes
from servers import MediaMtx, Mosquitto, Receiver, WatchProcess, until

_ZONE = 'zones.all = { kind = "restricted", polygon = [[0, 0], [640, 0], [640, 360], [0, 360]] }'
_DOOR = 'zones.door = { kind = "restricted", polygon = [[333, 212], [500, 212], [500, 288], [333, 288]] }'
_ENTERING_S = 1 + 2
"""Halfway through the walk."""
_FILL = """
WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :count),
    keyed AS (SELECT i, printf('%012x', i * 2654435761 % 281474976710597) AS id FROM n)
INSERT INTO events (id, node, camera, kind, severity, review, time_s, written_s, open, event, marks, told)
SELECT id, 'local', 'c' || (i % 16), 'kind' || (i % 7), iif(i % 50, 'warning', 'critical'),
    iif(i % 9, 'dismissed', 'new'), :now - 2.5 * i, :now, 0, json_object('id', id, 'reason', printf('%600s', 'x')),
    '[]', '[]'
FROM keyed
"""


def encoded(scratch, name, pictures):
    """640x360 at 10 frames a second, with a sensor's noise and a key frame each second."""
    scenes.film(
        scratch / "plain.mp4", (cv2.resize(picture, (640, 360), interpolation=cv2.INTER_AREA) for picture in pictures)
    )
    options = ["-vf", "noise=alls=3:allf=t", "-g", "10", "-bf", "0", "-preset", "veryfast", "-y"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", scratch / "plain.mp4", *options, scratch / name], check=True)
    return scratch / name


def quarter_busy(data, scratch, index, count):
    """Ten seconds of PETS, with four to eight people, in every forty. Each camera has its turn at another time."""
    with Video(data / "pets2009/s2l1.mp4") as video:
        frames = [frame.bgr().copy() for frame in islice(video.frames(), 0, 700)]
    empty, busy = np.median(frames[::20], axis=0).astype(np.uint8), frames[index % 7 * 100 :][:100]
    pictures, shift = busy + [empty] * 300, index * 400 // count
    return encoded(scratch, f"{index}.mp4", pictures[shift:] + pictures[:shift])


def site(scratch, text):
    (path := Path(tempfile.mkdtemp(dir=scratch), "site.toml")).write_text(text)
    return path


def cpu_s(process):
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / 100


def cameras(options, scratch):
    """The last camera shows someone who steps into a zone every 26 s. Delays count from the start of its ffmpeg."""
    street = scenes.Street(options.data / "pets2009/s2l1.mp4")
    doors = [encoded(scratch, "door.mp4", street.crossing(after_s=21))]
    for count in options.cameras:
        videos = [quarter_busy(options.data, scratch, index, count - 1) for index in range(count - 1)] + doors
        with MediaMtx() as server, Mosquitto() as broker:
            text = f'mqtt = {{ host = "127.0.0.1", port = {broker.port} }}\n'
            text += "".join(f'[cameras.c{at}]\nsource = "{server.address(at)}"\n{_ZONE}\n' for at in range(count - 1))
            text += f'[cameras.door]\nsource = "{server.address(count - 1)}"\n'
            text += f"{_DOOR}\n"
            broker.subscribe()
            with WatchProcess(site(scratch, text)) as watch:
                client = watch.client()
                for at, video in enumerate(videos):
                    server.feed(video, at)
                fed_s = time.time()
                until(lambda: all(one["frames"] for one in client.get("/api/status").json()["cameras"]))  # noqa: B023
                before_s, used_s = time.time(), cpu_s(watch.process)
                time.sleep(10)
                early = sum(one["dropped_frames"] for one in client.get("/api/status").json()["cameras"])
                time.sleep(options.seconds - 10)
                health = client.get("/api/status").json()["cameras"]
                cores = (cpu_s(watch.process) - used_s) / (time.time() - before_s)
                entries_s = [fed_s + _ENTERING_S + 26 * turn for turn in range(1000)]
                heard = [(t, json.loads(payload)) for t, topic, payload in broker.heard if topic == "oddsight/events"]
                heard_s = [
                    t for t, one in heard if (one["type"], one["event"]["zone"]) == ("new", "door") and t > fed_s + 20
                ]
                delays_s = sorted(round(t - entries_s[bisect.bisect(entries_s, t) - 1], 2) for t in heard_s)
                dropped, frames = (sum(one[key] for one in health) for key in ("dropped_frames", "frames"))
                cost = f"{cores:.2f} cores", f"{common.resident_mb(watch.process):.0f} MB"
                common.row(
                    f"{count} cameras",
                    f"{dropped} of {frames} frames dropped, {early} in the first 10 s",
                    *cost,
                    f"delays {delays_s}",
                )


def delay(options, scratch):
    """At each of eight doors someone steps in every 26 s, in turn. Delays count from the start of each ffmpeg."""
    video = encoded(scratch, "door.mp4", scenes.Street(options.data / "pets2009/s2l1.mp4").crossing(after_s=21))
    with MediaMtx() as server, Mosquitto() as broker:
        text = f'mqtt = {{ host = "127.0.0.1", port = {broker.port} }}\n'
        text += "".join(f'[cameras.{at}]\nsource = "{server.address(at)}"\n{_DOOR}\n' for at in range(8))
        broker.subscribe()
        with WatchProcess(site(scratch, text)) as watch:
            client, entered_s = watch.client(), []
            for at in range(8):
                server.feed(video, at)
                entered_s.append(time.time() + _ENTERING_S)
                time.sleep(26 / 8)
            time.sleep(17 * 26)
            health = client.get("/api/status").json()["cameras"]
    common.row("Frames dropped, of all", *(sum(one[key] for one in health) for key in ("dropped_frames", "frames")))
    heard = [(t, json.loads(payload)) for t, topic, payload in broker.heard if topic == "oddsight/events"]
    entries = [
        (t, int(one["event"]["camera"])) for t, one in heard if (one["type"], one["event"]["zone"]) == ("new", "door")
    ]
    delays_s = [(t - entered_s[camera] + 1) % 26 - 1 for t, camera in entries if t > entered_s[camera] + 20]
    for some in (delays_s, delays_s[4 * 8 :]):  # All, and those from each camera's sixth walker on.
        common.row(
            f"{len(some)} entries", "median, 95th percentile, most", *np.percentile(some or [np.nan], [50, 95, 100])
        )


def recording(options, scratch):
    """Eight still cameras, without and with a second stream of 1080p at 25 frames and 4 Mbit a second."""
    small, large = encoded(scratch, "small.mp4", [np.full((360, 640, 3), 99, np.uint8)] * 50), scratch / "large.mp4"
    encoding = ["-t", "8", "-vf", "scale=1920:1080,fps=25,noise=alls=6:allf=t", "-g", "50", "-preset", "veryfast"]
    rate = ["-b:v", "4M", "-maxrate", "4M", "-bufsize", "4M", "-bf", "0"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", options.data / "pets2009/s2l1.mp4", *encoding, *rate, large], check=True
    )
    with MediaMtx() as server:
        server.feed(small, "small"), server.feed(large, "large")
        cores = []
        for record in ("off", "all"):
            text = f'watch = {{ record = "{record}", keep_gb = 0.15, frozen_s = 0 }}\n'
            sources = f'source = "{server.address("small")}"\nrecord_source = "{server.address("large")}"\n'
            path = site(scratch, text + "".join(f"[cameras.{at}]\n{sources}" for at in range(8)))
            with WatchProcess(path, "--no-recognition") as watch:
                client, most_bytes = watch.client(), 0
                time.sleep(15)
                before_s, used_s = time.time(), cpu_s(watch.process)
                while time.time() - before_s < 45:
                    with suppress(FileNotFoundError):
                        most_bytes = max(most_bytes, sum(one.stat().st_size for one in path.parent.rglob("*.mkv")))
                    time.sleep(0.2)
                cores.append((cpu_s(watch.process) - used_s) / (time.time() - before_s))
                common.row(
                    record,
                    f"{cores[-1]:.2f} cores",
                    f"{most_bytes / 1e6:.0f} of 150 MB",
                    client.get("/api/status").json()["problems"],
                )
    common.row("Share of a core for each stream", (cores[1] - cores[0]) / 8)


def recovery(options, scratch):
    video = quarter_busy(options.data, scratch, 0, 1)
    with MediaMtx() as server, WatchProcess(site(scratch, f'cameras.a.source = "{server.address("a")}"')) as watch:
        client, feeder = watch.client(), server.feed(video, "a")

        def camera():
            return client.get("/api/status").json()["cameras"][0]

        for outage in ("server killed", "connection silent"):
            until(lambda: camera()["fps"] > 5)
            server.stop() if outage == "server killed" else server.process.send_signal(signal.SIGSTOP)
            time.sleep(12)
            connections, started_s = camera()["connections"], time.time()
            server.start() if outage == "server killed" else server.process.send_signal(signal.SIGCONT)
            feeder.kill()
            feeder = server.feed(video, "a")
            until(lambda: camera()["connections"] > connections and camera()["size"])  # noqa: B023
            common.row(outage, f"back after {time.time() - started_s:.1f} s")


def kills(options, scratch):
    """Each kill comes within a second of an event's opening. Both destinations are down for the first minute."""
    video, chance = (
        encoded(scratch, "door.mp4", scenes.Street(options.data / "pets2009/s2l1.mp4").crossing(0.2, 0)[:25]),
        random.Random(0),
    )
    with Mosquitto() as broker, Receiver() as receiver:
        text = f'mqtt = {{ host = "127.0.0.1", port = {broker.port} }}\n'
        text += f'webhooks = [{{ url = "http://{receiver.place}/hook", secret = "k" }}]\n'
        path = site(scratch, f'{text}[cameras.a]\nsource = "{video}"\nloop = true\n{_ZONE}')
        flags, started_s, receiver.status = ("--no-recognition", "--no-pose"), time.time(), 503
        broker.subscribe()
        broker.stop()
        for _ in range(20):
            with WatchProcess(path, *flags) as watch:
                client = watch.client()
                until(lambda: "oddsight_events_total 0.0" not in client.get("/metrics").text)  # noqa: B023
                time.sleep(chance.uniform(0, 1))
            if receiver.status != 200 and time.time() - started_s > 60:
                receiver.status = 200
                broker.start()
                time.sleep(0.5)
        path.write_text(f'{text}cameras.a.source = "{video}"')
        with WatchProcess(path, *flags) as watch:
            client = watch.client()
            until(
                lambda: (
                    (now := client.get("/api/status").json())["cameras"][0]["state"] == "finished"
                    and not any(one["waiting"] for one in now["destinations"])
                )
            )
            time.sleep(5)
            listed = client.get("/api/events?limit=500").json()["events"]
            common.row(
                f"{len(listed)} events", f"{sum(covers_its_start(client, one, scratch) for one in listed)} clips"
            )
        with sqlite3.connect(path.with_name("oddsight-state") / "store.db") as store:
            stored, whole = (
                {row[0] for row in store.execute("SELECT id FROM events")},
                store.execute("PRAGMA integrity_check").fetchone(),
            )
        for name, messages in (("MQTT", broker.events()), ("webhook", receiver.messages())):
            missing = {(key, step) for key in stored for step in ("new", "end")} - {
                (one["id"], one["type"]) for one in messages
            }
            common.row(
                name, f"{len(stored)} events stored", f"{len(missing)} messages undelivered", f"store {whole[0]}"
            )


def covers_its_start(client, event, scratch):
    if not (facts := client.get(f"/api/events/{event['id']}").json()["video"]):
        return False
    (scratch / "clip.mp4").write_bytes(client.get(f"/api/events/{event['id']}/clip").content)
    with Video(scratch / "clip.mp4") as video:
        return facts["start"] - 0.01 <= event["start"] <= facts["start"] + max(frame.t for frame in video.frames())


def memory(options, scratch):
    """One unbroken recording, in which ten seconds of every `--quiet-s` are busy."""
    with Video(quarter_busy(options.data, scratch, 0, 1)) as video:
        frames = [frame.bgr().copy() for frame in video.frames()]
    moments = [(at / 10, picture) for at, picture in enumerate(frames[:130])]
    moments += [(13 + 2 * at, frames[130 + at % 270]) for at in range(int(options.quiet_s - 13) // 2)]
    scenes.write_video(scratch / "period.mp4", moments, 10)
    repeat = [
        "-stream_loop",
        str(round(options.hours * 3600 / options.quiet_s)),
        "-i",
        scratch / "period.mp4",
        "-c",
        "copy",
    ]
    subprocess.run(["ffmpeg", "-v", "error", *repeat, scratch / "day.mp4"], check=True)
    with WatchProcess(
        site(scratch, f'[cameras.a]\nsource = "{scratch / "day.mp4"}"\n{_ZONE}'), "--speed", "inf"
    ) as watch:
        client, sizes_mb, started_s = watch.client(), [], time.time()
        while client.get("/api/status").json()["cameras"][0]["state"] != "finished":
            # The system may drop the pages of mapped files, or swap others out, and neither is a change.
            sizes_mb.append(common.resident_mb(watch.process, ("RssAnon", "VmSwap")))
            time.sleep(1)
    medians = [f"{statistics.median(part):.0f}" for part in np.array_split(sizes_mb, 8)]
    common.row(f"{options.hours} hours in {time.time() - started_s:.0f} s", "MB in each eighth", *medians)


def large_store(options, scratch):
    path = site(scratch, f'cameras.c0.source = "{encoded(scratch, "a.mp4", [np.zeros((36, 64, 3), np.uint8)] * 3)}"')
    with WatchProcess(path, "--no-recognition") as watch:
        client, stored = watch.client(), 0
        for count in (100_000, 1_000_000):
            with sqlite3.connect(path.with_name("oddsight-state") / "store.db", timeout=60) as store:
                store.execute("PRAGMA cache_size = -1000000")
                store.execute(_FILL, {"first": stored, "count": count, "now": time.time()})
            stored = count
            for address in (
                "events",
                "events?review=new&camera=c3",
                "events?camera=c1&severity=critical&review=dismissed",
                "timeline",
                "kinds",
                "status",
            ):
                times_ms = [
                    1000 * client.get(f"/api/{address}").raise_for_status().elapsed.total_seconds() for _ in range(9)
                ]
                common.row(f"{count:,} events", address, f"{statistics.median(times_ms):.1f} ms")


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--cameras", nargs="*", type=int, default=[8, 16])
    arguments.add_argument("--seconds", type=float, default=80)
    arguments.add_argument("--hours", type=float, default=24)
    arguments.add_argument("--quiet-s", type=float, default=1800)
    common.run_parts(arguments, cameras, delay, recording, recovery, kills, memory, large_store)


if __name__ == "__main__":
    main()
