"""Reviewing a scan's result, and scanning into it again."""

import polars as pl
import pytest
from scenes import crowd, saved, walker
from servers import logged_in

import oddsight

RUNNER, CAR = walker(999, 30, (30, 320), (280, 0), 2.5), walker(998, 60, (30, 320), (80, 0), label="car")


def by_kind(client):
    return {
        one["kind"]: client.get(f"/api/events/{one['id']}").json() for one in client.get("/api/events").json()["events"]
    }


def test_verdicts_and_users_survive_a_rescan(tmp_path):
    tracks, result = saved(tmp_path / "a.csv", crowd(80), RUNNER, CAR), tmp_path / "result"
    oddsight.scan(tracks, result, alerts_per_day=100)
    with oddsight.reviewing(result, port=0) as page:
        password = page.first_password.read_text().strip()
        before = by_kind(client := logged_in(page.url, password=password))
        for kind, verdict in (("running", "confirmed"), ("unusual-object", "dismissed")):
            client.post(
                f"/api/events/{before[kind]['id']}/review", json={"verdict": verdict, "label": "x", "note": kind}
            )
        with pytest.raises(oddsight.InputError, match="`oddsight review` or another scan is using"):
            oddsight.scan(tracks, result)
    # The runner gets another id, and so its event does. The car is no longer there.
    for rows in ((RUNNER, CAR), (RUNNER.with_columns(track=pl.col("track") + 5),), (RUNNER, CAR)):
        oddsight.scan(saved(tracks, crowd(80), *rows), result, alerts_per_day=100)
        with oddsight.reviewing(result, port=0) as page:
            after = by_kind(client := logged_in(page.url, password=password))
            assert len(client.get("/api/events").json()["events"]) == 2
            assert client.get(f"/api/events/{after['unusual-object']['id']}/picture").status_code == 200
        assert {kind: (one["review"], one["label"], one["reviews"][0]["note"]) for kind, one in after.items()} == {
            "running": ("confirmed", "x", "running"),
            "unusual-object": ("dismissed", "x", "unusual-object"),
        }
        is_changed = len(rows) == 1
        assert (after["running"]["id"] != before["running"]["id"]) == is_changed
        assert after["unusual-object"].get("from_earlier_scan", False) == is_changed


@pytest.mark.parametrize("in_metres", [False, True])
def test_clips_with_no_date_and_no_video_play_end_to_end(tmp_path, in_metres):
    clips = [pl.concat([crowd(20, seed), RUNNER]).with_columns(clip=seed) for seed in (1, 2)]
    if in_metres:
        clips = [one.select("clip", "track", "t", x=pl.col("x1") / 50, y=pl.col("y2") / 50) for one in clips]
    oddsight.scan(saved(tmp_path / "a.parquet", *clips), tmp_path / "result")
    with oddsight.reviewing(tmp_path / "result", port=0) as page:
        client = logged_in(page.url, password=page.first_password.read_text().strip())
        later, earlier = (one for one in client.get("/api/events").json()["events"] if one["kind"] == "running")
        assert later["time_s"] > earlier["time_s"] + 30 and earlier["time_s"] == earlier["start"]
        where = {
            "camera": later["camera"],
            "at_s": later["time_s"],
            "from_s": later["time_s"],
            "to_s": later["time_s"] + 1,
        }
        assert 999 in {row[1] for row in client.get("/api/footage/overlay", params=where).json()["boxes"]}
        for route in ("footage/video", f"events/{later['id']}/clip"):
            assert client.get(f"/api/{route}", params=where).content[4:8] == b"ftyp"
    with pytest.raises(oddsight.InputError, match="of a track file, so it has no footage"):
        oddsight.export(tmp_path / "result", tmp_path / "a.zip", since="0:30", until=35)


@pytest.mark.parametrize(
    ("name", "named"), [(".", "no result"), ("a.mp4", "give the folder"), ("site.toml", "stored nothing")]
)
def test_what_is_no_source_is_named(tmp_path, cli, name, named):
    for file in ("a.mp4", "site.toml"):
        (tmp_path / file).touch()
    result = cli("review", tmp_path / name, "--port", 0)
    assert (result.exit_code, named in " ".join(result.output.split()), len(list(tmp_path.iterdir()))) == (2, True, 2)
