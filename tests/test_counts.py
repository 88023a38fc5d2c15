"""Visitors by the hour and the day, from `flows` and in the app."""

import io
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scenes import saved, walker
from servers import logged_in
from test_web import opened

import oddsight
from oddsight.insight import counts

SITE = """timezone = "Asia/Kolkata"
[cameras.door]
lines.gate = { points = [[300, 0], [300, 500]], inside = [400, 300], alert = "none" }
zones.mat.polygon = [[400, 0], [560, 0], [560, 500], [400, 500]]
"""
ROME = ZoneInfo("Europe/Rome")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """From 10:50 local time, someone comes in every four minutes for twenty minutes. Two days later, one goes out."""
    folder, start = tmp_path_factory.mktemp("counts"), datetime(2026, 3, 2, 5, 20, tzinfo=UTC)
    entering = pl.concat(walker(index, 240 * index, (30, 320), (80, 0)) for index in range(6))
    clips = [
        rows.with_columns(camera=pl.lit("door"), clip=day, time=start + timedelta(day) + pl.duration(seconds="t"))
        for day, rows in ((0, entering), (2, walker(1, 0, (660, 320), (-80, 0))))
    ]
    (folder / "site.toml").write_text(SITE)
    tracks = saved(folder / "a.csv", *clips)
    oddsight.flows(tracks, folder / "flows", site=folder / "site.toml")
    oddsight.scan(tracks, folder / "result", site=folder / "site.toml")
    return folder


def test_counts_go_by_the_local_hour_and_leave_out_hours_with_no_footage(shop):
    table = pl.read_csv(shop / "flows/counts.csv")
    assert table.columns == ["camera", "name", "period_start", "in", "out", "visits", "median_dwell_s"]
    assert table.filter(name="gate").select("period_start", "in", "out").rows() == [
        ("2026-03-02T10:00:00+05:30", 3, 0),
        ("2026-03-02T11:00:00+05:30", 3, 0),
        ("2026-03-04T10:00:00+05:30", 0, 1),
    ]
    for name, dwell_s in (("mat", 2), (counts.WHOLE_VIEW, 8)):
        assert table.filter(name=name)["visits"].to_list() == [3, 3, 1]
        assert table.filter(name=name)["median_dwell_s"].to_list() == pytest.approx([dwell_s] * 3, abs=0.25)


def test_the_app_and_the_report_show_the_same_counts_with_gaps(shop, page):
    def by_day():
        page.get_by_label("Place").select_option("door: gate, inward")
        labels = page.locator(".bars").first.locator(".slot").evaluate_all("all => all.map(one => one.title)")
        return [label.partition(": ")[2].partition(",")[0] for label in labels]

    page.goto((shop / "flows/report.html").as_uri())
    assert by_day() == ["6", "no footage", "0"]
    with oddsight.reviewing(shop / "result", port=0) as app:
        client = logged_in(app.url, password=(password := app.first_password.read_text().strip()))
        for _ in ("counted", "stored"):
            answer = client.get("/api/counts", params={"from_s": 0, "to_s": 2e9, "csv": True})
            ours, theirs = (pl.read_csv(one) for one in (io.BytesIO(answer.content), shop / "flows/counts.csv"))
            assert ours.drop("median_dwell_s").equals(theirs.drop("median_dwell_s"))
        page.set_viewport_size({"width": 360, "height": 700})
        opened(page, (app, password), "visitors")
        expect(page.locator(".bars")).to_have_count(3)
        assert by_day() == ["6", "no footage", "0"] and page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "no footage behind it" in client.post("/api/search", json={"text": "a man"}).json()["detail"]
    latest = oddsight.search(shop / "result", zone="Mat", direction="right", limit=2)
    assert latest.select("rank", "track", "start", "score").rows() == [(1, 5, 1200, None), (2, 4, 960, None)]


@pytest.mark.parametrize("seed", range(3))
def test_a_festival_and_a_closed_day_are_unusual_but_a_weekend_and_an_outage_are_not(seed):
    random, rows = np.random.default_rng(seed), []
    for day in range(35):
        rate = {9: 150, 17: 0}.get(day, 40 if day % 7 < 5 else 10) * random.normal(1, 0.08)
        for camera, hour in ((camera, hour) for camera in "ab" for hour in range(8, 20)):
            if not (day == 23 and camera == "b" and hour > 10):
                hour_s = int((datetime(2026, 3, 2, hour, tzinfo=ROME) + timedelta(day)).timestamp())
                rows.append((camera, counts.WHOLE_VIEW, hour_s, 3600, None, None, random.poisson(rate), 30, 1800))
    table = pl.DataFrame(rows, {"camera": pl.String()} | counts.HOURLY, orient="row")
    site, *cameras = counts.summaries(table, ROME)
    for series in (site, *cameras):
        assert [one["day"] for one in series["days"] if one["is_unusual"]] == ["2026-03-11", "2026-03-19"]
    assert [one["hour"] for one in site["hours"]] == list(range(8, 20)) and site["days"][0]["occupancy"] == 1
    assert site["weekdays"][0]["visitors"] == pytest.approx(2 * 12 * 40, rel=0.12)
