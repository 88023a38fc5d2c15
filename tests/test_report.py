import io
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect
from scenes import crowd, film, saved, walker
from servers import logged_in
from test_web import opened

import oddsight
from oddsight.formats.video import Video
from oddsight.report import scan_page
from oddsight.report.whereabouts import whereabouts


@pytest.fixture(scope="module")
def sprint(street, tmp_path_factory):
    """Four people walk, and a fifth breaks into a run."""
    pictures = [
        street.with_people(
            (60 + 7 * index + 19 * max(index - 25, 0), 330),
            *((700 - 60 * lane - 7 * index, 430 + 40 * lane) for lane in range(4)),
        )
        for index in range(43)
    ]
    return film(tmp_path_factory.mktemp("sprint") / "sprint.mp4", pictures)


def test_the_timeline_leads_to_a_clip_that_plays(sprint, tmp_path, page):
    result = oddsight.scan(sprint, tmp_path)
    assert [event.kind for event in result.events] == ["running"]
    page.goto(result.report.as_uri())
    page.locator(".timeline .mark").click()
    assert result.events[0].reason in page.inner_text(".card.chosen")
    page.wait_for_function("document.querySelector('.chosen video')?.currentTime > 0.2")
    assert page.evaluate("document.querySelector('.camera img').naturalWidth") == 720
    assert "fire, firearms" in page.inner_text("#sought p >> nth=0")


def test_a_scan_of_video_is_reviewed_while_its_originals_can_be_found(street, tmp_path, page):
    (export := tmp_path / "case/export").mkdir(parents=True)
    film(export / "door_20260301_233800.mp4", [street.with_flames(seed) for seed in range(50)])
    unsought = oddsight.scan(export, tmp_path / "case/result", recognition=False).report.read_text()
    assert "No event, in what was looked for" in unsought and "since recognition was switched off" in unsought
    (fire,) = oddsight.scan(export, tmp_path / "case/result").events
    with oddsight.reviewing((tmp_path / "case").rename(tmp_path / "moved") / "result", port=0) as app:
        client = logged_in(app.url, password=(password := app.first_password.read_text().strip()))
        opened(page, (app, password), "events")
        page.wait_for_function("() => document.querySelector('#detail video')?.currentTime > 0")
        page.keyboard.press("c")
        expect(page.locator("#nothing")).to_be_visible()
        assert client.get(f"/api/events/{fire.id}/explanation").headers["content-type"] == "video/mp4"
        (name,) = zipfile.ZipFile(io.BytesIO(client.get("/api/labelled-clips").content)).namelist()
        assert name.startswith("fire/2026-03-01T2338")
        assert not oddsight.export(tmp_path / "moved/result", tmp_path / "a.zip", since="23:38", until="23:38:04")[
            "re_encoded"
        ]
        shutil.rmtree(tmp_path / "moved/export")
        page.get_by_role("link", name="Playback").click()
        expect(page.locator(".message")).to_contain_text("door_20260301_233800.mp4, is no longer there")


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    """Two cameras on three days. Each has a runner every day, and one a car too."""

    def day(camera, number):
        start = datetime(2026, 3, 1, 12, tzinfo=UTC) + timedelta(number, hours=len(camera))
        odd = walker(999, 30, (30, 320), (280, 0), 2.5), walker(998, 60, (30, 320), (80, 0), label="car")
        table = pl.concat([crowd(40, number), *odd[: 1 + (camera == "b")]])
        return table.with_columns(camera=pl.lit(camera), clip=number, time=start + pl.duration(seconds="t"))

    folder = tmp_path_factory.mktemp("days")
    tracks = saved(folder / "a.parquet", *(day(camera, number) for camera in ("aa", "b") for number in range(3)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan_page, "_MOST_CLIPS", 0)
        return oddsight.scan(tracks, folder / "out", alerts_per_day=100)


def test_filters_are_true_and_outlast_a_link(days, page):
    page.goto(days.report.as_uri())
    cards = page.locator("#events .card")
    expect(cards).to_have_count(len(days.events))
    assert cards.first.bounding_box()["y"] < 450 and cards.locator("> img, > video").count() == len(days.events) >= 6
    assert "a track file has no pictures" in page.inner_text("#sought")
    assert re.fullmatch(r"Track 99\d, at pixel \(\d+, \d+\), heading right", cards.first.locator(".who").inner_text())
    page.get_by_label("Order").select_option("time")
    assert cards.evaluate_all("all => all.map(one => one.id.slice(6))") == [
        event.id for event in sorted(days.events, key=lambda event: event.time)
    ]
    for label, value in (("Day", "2026-03-03"), ("Camera", "aa")):
        page.get_by_label(label, exact=True).select_option(value)
    page.locator(".camera a").first.click()
    page.go_back()
    expect(cards.locator(".kind")).to_have_text(["running"])
    expect(page.get_by_label("Day")).to_have_value("2026-03-03")
    page.goto(f"{page.url}&kind=fire")
    expect(page.locator("#no-match")).to_be_visible()


def test_each_mark_opens_its_own_event_by_mouse_or_keyboard(days, page):
    page.goto(days.report.as_uri())
    marks = page.locator(".mark[data-id]")
    expect(marks).to_have_count(len(days.events))
    for index, mark in enumerate(marks.all()):
        mark.click() if index % 2 else mark.press("Enter")
        expect(page.locator(".card.chosen")).to_have_id(f"event-{mark.get_attribute('data-id')}")
    assert page.evaluate("[...document.querySelectorAll('video')].filter(one => !one.paused).length") <= 1


@pytest.mark.parametrize("media", ["print", "screen"])
def test_the_whole_timeline_fits_paper_and_a_phone(days, page, media):
    page.goto(days.report.as_uri())
    page.evaluate("addEventListener('resize', event => event.stopImmediatePropagation(), true)")  # Printing sends none.
    page.emulate_media(media=media)
    page.set_viewport_size({"width": (width := 700 if media == "print" else 360), "height": 800})
    edges = page.locator(".mark").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert 0.85 * width < max(edges) <= page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_console_dates_an_event(cli, days, tmp_path):
    output = cli("scan", days.report.parents[1] / "a.parquet", "--since", "2026-03-03", "-o", tmp_path).output
    assert "at 2026-03-03 13:00:30, running" in output


def test_a_file_name_stays_text(sprint, tmp_path, page):
    name = '<img src=x onerror="throw 1">\'{{7}}'
    page.goto(oddsight.scan(shutil.copy2(sprint, tmp_path / f"{name}.mp4"), tmp_path / "out").report.as_uri())
    assert name in page.inner_text(".where")
    assert page.locator("img[src=x]").count() == 0


def pictures_in(folder):
    pictures = [cv2.imread(path) for path in folder.glob("report-media/*.jpg")]
    for path in folder.glob("report-media/*.mp4"):
        with Video(path) as video:
            pictures += [frame.bgr().copy() for frame in video.frames()][::10]
    assert len(pictures) > 3
    return [cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY).astype(float) for picture in pictures]


@pytest.mark.parametrize(("privacy", "scenery", "detail"), [("none", 1, 1), ("blur", 1, 0), ("skeleton", 0, 0)])
def test_privacy_holds_in_every_picture(street, sprint, tmp_path, privacy, scenery, detail):
    def fine(picture):
        return cv2.GaussianBlur(picture, (0, 0), 1) - cv2.GaussianBlur(picture, (0, 0), 2)

    oddsight.scan(sprint, tmp_path, privacy=privacy)
    source = cv2.resize(cv2.cvtColor(street.empty, cv2.COLOR_BGR2GRAY), (720, 540)).astype(float)
    for picture in pictures_in(tmp_path):
        assert (np.corrcoef(picture.ravel(), source.ravel())[0, 1] > 0.5) == scenery
        assert (np.corrcoef(fine(picture).ravel(), fine(source).ravel())[0, 1] > 0.4) == detail


def test_the_heading_is_as_the_picture_draws_it():
    rows = pl.DataFrame({"t": [0.0, 1, 2], "u": [0.0, 90, 180], "v": 5.0, "x": 1.0, "y": [0.0, 2, 4]})
    assert whereabouts(rows, 1) == "at (1.0, 2.0) m, heading up"
    assert whereabouts(rows.drop("x", "y"), 1) == "at pixel (90, 5), heading right"
    assert whereabouts(rows.with_columns(lat=45.0, lon=9.0), 1) == "at 45.00000, 9.00000, heading north"
