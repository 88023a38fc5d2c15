import shutil
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import polars as pl
import pytest
from scenes import crowd, film, saved, walker

import oddsight
from oddsight.formats.video import Video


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
    dot = page.locator(".timeline circle:not(.info)").bounding_box()
    page.mouse.click(dot["x"] + 5, dot["y"] + 5)
    assert result.events[0].reason in page.inner_text(".card.chosen")
    page.wait_for_function("document.querySelector('.chosen video').currentTime > 0.2")
    assert page.evaluate("document.querySelector('.camera img').naturalWidth") == 720


def test_events_are_filtered_by_day_and_kind(tmp_path, page):
    def day(number, odd):
        start = datetime(2026, 3, 1, 12, tzinfo=UTC) + timedelta(number)
        return pl.concat([crowd(40, number), odd]).with_columns(clip=number, time=start + pl.duration(seconds="t"))

    days = day(1, walker(999, 30, (30, 320), (280, 0), 2.5)), day(2, walker(999, 30, (30, 320), (80, 0), label="car"))
    page.goto(oddsight.scan(saved(tmp_path / "a.parquet", *days), tmp_path / "out", alerts_per_day=100).report.as_uri())
    shown = page.locator("#events .card:visible .kind")
    assert shown.count() == 2 and page.locator("rect.footage").count() == 2
    page.select_option("#day", "2026-03-03")
    assert shown.all_text_contents() == ["unusual object"]
    page.select_option("#kind", "running")
    assert shown.count() == 0 and page.is_visible("#no-match")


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
