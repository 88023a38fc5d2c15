"""The queue and playback in a browser, as a guard under pressure uses them."""

import json
import re
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from archives import FPS, START_S, event_at, number_in, stopped_site
from playwright.sync_api import expect
from selenium import webdriver
from servers import PASSWORD, logged_in, program, until

import oddsight
from oddsight.store import schema
from oddsight.store.database import Database
from oddsight.store.events import Events
from oddsight.store.rows import Entry

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
VIEW = f"from={START_S:.0f}&to={START_S + 100:.0f}"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    site = stopped_site(tmp_path_factory.mktemp("app"))
    with (
        oddsight.reviewing(site, port=0) as page,
        closing(database := Database(site.parent / "oddsight-state/store.db")),
    ):
        client = logged_in(page.url, password=page.first_password.read_text().strip())
        client.put("/api/users/ann", json={"role": "admin", "password": PASSWORD})
        yield SimpleNamespace(url=page.url, me=client, ann=logged_in(page.url, "ann"), database=database)


@pytest.fixture
def app(served, page):
    """Three events to review, as `queue`, the newest first."""
    with served.database.writing() as connection:
        connection.execute(schema.events.delete())
    store = Events(served.database, "local")

    def add(*events, is_open=False):
        for event in events:
            store.write(Entry(event, is_open))
        return events

    def visit(address="events", size=DESKTOP, page=page, client=served.me):
        page.set_viewport_size(size)
        token = client.headers["authorization"].split()[1]
        page.context.add_cookies([{"name": "oddsight", "value": token, "url": served.url}])
        page.goto(f"{served.url}/#{address}")

    def stored(event):
        return served.me.get(f"/api/events/{event.id}").json()

    queue = add(event_at(62.0), event_at(13.0, zone="mat"), event_at(5.0, "gone"))
    return SimpleNamespace(**vars(served), store=store, add=add, visit=visit, stored=stored, queue=queue)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, event):
    expect(page.locator("#detail .reason")).to_have_text(event.reason)


def refreshed(page):
    """Wait until the page has heard from the server anew."""
    with page.expect_response("**/api/footage/timeline?*"):
        page.evaluate("async () => (await import('./static/api.js')).session.refresh()")


def test_the_address_holds_the_state(app, page):
    app.visit()
    page.locator("#queue li").nth(1).click()
    page.locator("#filters").get_by_label("Camera").select_option("gone")
    shows(page, app.queue[2])
    page.go_back()
    shows(page, app.queue[1])
    page.get_by_label("To", exact=True).fill("2026-03-01T23:38:30")
    expect(page.locator("#queue li")).to_have_count(2)
    page.locator("#queue li").nth(1).click()
    shows(page, app.queue[2])
    page.reload()
    shows(page, app.queue[2])
    expect(page.get_by_label("To", exact=True)).to_have_value("2026-03-01T23:38:30")
    with page.expect_download() as download:
        button(page, "Export as evidence").click()
    assert "NO-CLIP.txt" in zipfile.ZipFile(download.value.path()).namelist()
    expect(page.locator("#toast")).to_contain_text("has no clip")
    app.visit("events/0123456789ab")
    expect(page.locator("#detail")).to_contain_text("This event is gone")


def test_typing_a_note_is_never_interrupted(app, page):
    first = app.queue[0]
    app.visit()
    page.get_by_label("Note").click()
    page.keyboard.type("checked, ")
    app.add(replace(first, kind="firearm", reason="Graver"), event_at(65.0), is_open=True)
    expect(page.locator("#detail")).to_contain_text("ongoingGraver")
    page.keyboard.type("crowd ")
    page.route(f"**/api/events/{first.id}", lambda route: route.abort())
    expect(page.locator("#problems")).to_contain_text("does not answer")
    page.unroute_all()
    page.keyboard.type("ducked")
    page.locator("#queue li").nth(2).click()
    expect(page.get_by_label("Note")).to_have_value("")
    page.locator("#queue li").nth(1).click()
    expect(page.get_by_label("Note")).to_have_value("checked, crowd ducked")
    page.get_by_label("Label for teach").fill("a/b")
    button(page, "Confirm").click()
    expect(page.locator("#toast")).to_have_text("Not saved. Label: use up to 64 letters, digits, spaces and hyphens.")
    page.get_by_label("Label for teach").fill("")
    button(page, "Confirm").click()
    assert until(lambda: app.stored(first)["reviews"])[0]["note"] == "checked, crowd ducked"


@pytest.mark.parametrize("apart_ms", [None, 250], ids=["double click", "two slow taps"])
def test_a_double_click_is_one_verdict(app, page, apart_ms):
    page.clock.install()
    app.visit()
    (dismiss := button(page, "Dismiss")).hover()
    # So that a busy machine cannot stretch the time between the taps.
    page.clock.pause_at(datetime.now(UTC) + timedelta(minutes=5))
    if apart_ms is None:
        dismiss.dblclick(delay=100)
    else:
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            page.wait_for_timeout(apart_ms)
            page.clock.run_for(apart_ms)
    page.clock.resume()
    shows(page, app.queue[1])
    expect(dismiss).to_be_enabled()
    assert [len(app.stored(event)["reviews"]) for event in app.queue] == [1, 0, 0]


def test_two_people_work_at_once(app, page, browser):
    first, second, _ = app.queue
    app.visit()
    shows(page, first)
    with closing(browser.new_page()) as other:
        app.visit(page=other, client=app.ann)
        other.get_by_label("Label for teach").fill("cleaner")
        button(other, "Dismiss").click()
        expect(page.locator("#history")).to_contain_text("dismissed by ann")
        expect(page.locator("#queue li").first).to_have_class(re.compile("chosen"))
        page.keyboard.type("c")
        shows(page, second)
        button(other, "Undo").click()
        expect(other.locator("#toast")).to_contain_text("admin has reviewed it since")
    page.keyboard.type("u")
    shows(page, first)
    assert (app.stored(first)["review"], app.stored(first)["label"]) == ("dismissed", "cleaner")

    def after_ann(route):
        app.ann.post(f"/api/events/{second.id}/review", json={"verdict": "confirmed"})
        route.continue_()

    page.route("**/review", after_ann, times=1)
    page.keyboard.type("jd")
    expect(page.locator("#toast")).to_contain_text("ann has just reviewed it: confirmed. Yours is not saved")
    assert app.stored(second)["review"] == "confirmed"


def test_a_long_queue_keeps_its_place_and_undo_finds_the_row(app, page):
    older = app.add(*(event_at(-10.0 * number, "gone") for number in range(1, 70)))
    app.visit()
    button(page, "Older events").dblclick()
    expect(page.locator("#queue li")).to_have_count(72)
    page.locator("#queue li").nth(55).click()
    page.keyboard.type("c" * 9)
    shows(page, older[61])
    chosen = page.locator("#queue .chosen")
    expect(chosen).to_be_in_viewport(ratio=0.99)
    top = chosen.bounding_box()["y"]
    app.add(event_at(66.0))
    app.ann.post(f"/api/events/{older[0].id}/review", json={"verdict": "confirmed"})
    app.ann.post(f"/api/events/{older[1].id}/review", json={"verdict": "confirmed"})
    refreshed(page)
    expect(button(page, "↑ 1 new event")).to_be_in_viewport()
    assert chosen.bounding_box()["y"] == pytest.approx(top, abs=1)
    page.route("**/undo", lambda route: route.abort(), times=1)
    page.keyboard.type("uu")
    shows(page, older[60])
    expect(chosen).to_be_in_viewport(ratio=0.99)
    assert [app.stored(event)["review"] for event in older[59:61]] == ["confirmed", "new"]


def test_all_of_it_works_on_a_phone(app, page):
    app.visit(size=PHONE)
    page.locator("#queue li").nth(1).click()
    expect(page.locator("#detail .zone")).to_have_text("mat")
    app.add(new := event_at(66.0))
    expect(button(page, "↑ 1 new event")).to_be_in_viewport()
    button(page, "Dismiss").click()
    shows(page, app.queue[2])
    button(page, "Undo").click()
    shows(page, app.queue[1])
    assert app.stored(app.queue[1])["review"] == "new"
    button(page, "↑ 1 new event").click()
    expect(page.locator(f"#event-{new.id}")).to_be_in_viewport()
    button(page, "Filters").click()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.locator("#queue li").first.click()
    page.get_by_role("link", name="Play the minute before").click()
    button(page, "Export…").click()
    assert 6 <= seen_s(page) < 30 and page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def seen_s(page):
    """The time that the picture itself shows."""
    page.wait_for_function("() => document.querySelector('#playback video')?.readyState >= 2")
    page.locator(".frame").scroll_into_view_if_needed()
    jpeg = page.screenshot(clip=page.locator(".frame").bounding_box())
    return number_in(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)) / FPS


def point_at(page, camera, t):
    box = page.get_by_label(f"Timeline of {camera}").bounding_box()
    return box["x"] + box["width"] * t / 100, box["y"] + box["height"] - 4


def test_the_timeline_plays_what_was_there(app, page):
    app.visit(f"playback?camera=door&at={START_S + 13}&{VIEW}&paused=1")
    until(lambda: seen_s(page) == 13)
    expect(page.locator(".box")).to_have_count(2)
    frame, box = page.locator(".frame").bounding_box(), page.locator(".box").first.bounding_box()
    assert (box["x"] - frame["x"]) / frame["width"] == pytest.approx(40 / 320, abs=0.01)
    expect(page.locator(".still", has_text="hall")).to_contain_text("38:13")
    expect(page.locator(".still", has_text="gone")).to_contain_text("No footage")
    page.mouse.click(*point_at(page, "hall", 7))  # H.265, and on into the next file.
    expect(page.locator(".main-camera h3")).to_have_text("hall")
    page.get_by_label("Speed").select_option("4")
    expect(page.locator(".message")).to_contain_text("hall has no footage at 2026-03-01 23:38:19 CET")
    page.get_by_label("Speed").select_option("1")
    page.mouse.move(*point_at(page, "door", 2))
    page.mouse.down()
    page.mouse.move(*point_at(page, "door", 45), steps=8)
    page.mouse.up()
    expect(page.locator(".message")).to_contain_text("the next begins at 2026-03-01 23:39:00")
    button(page, "Pause").click()
    button(page, "Go to the next footage").click()
    until(lambda: seen_s(page) == 60)
    page.keyboard.press("p")
    until(lambda: 11 <= seen_s(page) < 30)
    button(page, "Pause").click()
    page.get_by_label("Go to").fill("2026-03-01T23:38:14")
    page.get_by_label("Boxes and zones").uncheck()
    expect(page.locator(".box, .zone")).to_have_count(0)
    page.wait_for_url(re.compile(f"at={START_S + 14:.0f}.*paused"))
    page.reload()
    until(lambda: seen_s(page) == 14)
    page.get_by_label("Boxes and zones").check()
    button(page, "Full screen").click()
    expect(page.locator(":fullscreen .box")).to_have_count(2)


def test_a_stretch_is_exported_from_the_timeline(app, page):
    app.visit(f"playback?camera=door&at={START_S + 13}&{VIEW}&paused=1")
    button(page, "Export…").click()
    button(page, "Start here").click()
    page.get_by_label("To", exact=True).fill("2026-03-01T23:38:16")
    page.locator(".box").nth(1).click()
    with page.expect_download() as download:
        button(page, "Export").click()
    made = json.loads(zipfile.ZipFile(download.value.path()).read("export.json"))
    assert (made["since"][11:19], made["until"][11:19]) == ("23:38:13", "23:38:16")
    assert (made["exported_by"], made["kept_tracks"]) == ("admin", ["2"])
    page.get_by_label("From", exact=True).fill("2026-03-01T23:38:40")
    page.get_by_label("To", exact=True).fill("2026-03-01T23:38:50")
    button(page, "Export").click()
    expect(page.locator("#export .problem")).to_contain_text("door has no footage from")


def test_it_works_in_firefox(app):
    """Through Selenium, since Playwright drives only its own build."""
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as firefox:

        def find(selector):
            return until(lambda: firefox.find_elements("css selector", selector))[0]

        def shown_s():
            png = np.frombuffer(find(".screen:has(video)").screenshot_as_png, np.uint8)
            screen, width = cv2.imdecode(png, cv2.IMREAD_COLOR), find(".frame").size["width"]
            return number_in(screen[:, round(screen.shape[1] - width) // 2 :][:, : round(width)]) / FPS

        firefox.get(f"{app.url}/#playback?camera=door&at={START_S + 13}&{VIEW}&paused=1")
        find("[name=user]").send_keys("ann", webdriver.Keys.TAB, PASSWORD, webdriver.Keys.ENTER)
        until(lambda: shown_s() == 13)
        assert find(".zone").text == "mat" and find(".box").is_displayed()
        track = find("[aria-label='Timeline of hall']")
        webdriver.ActionChains(firefox).move_to_element_with_offset(
            track, -0.33 * track.size["width"], 0
        ).click().perform()
        until(lambda: "hall has no footage at 2026-03-01 23:38:19" in find("#playback").text)
        find("nav [href='#events']").click()
        find("#note")
        webdriver.ActionChains(firefox).send_keys("c").perform()
        until(lambda: app.stored(app.queue[0])["review"] == "confirmed")
