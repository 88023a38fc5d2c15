import os
import shutil
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest
import scenes
import servers
from typer.testing import CliRunner

import oddsight
from oddsight.cli.commands import app

BUILD = Path(__file__).parents[1] / "build"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache():
    """Converted networks last from run to run. Tracks do not."""
    folder = BUILD / "test-cache"
    for kind in ("tracks", "features"):
        shutil.rmtree(folder / kind, ignore_errors=True)
    os.environ |= {"ODDSIGHT_CACHE": str(folder), "TZ": "UTC"}
    return folder


@pytest.fixture(scope="session")
def street():
    assert (BUILD / "vtest.avi").is_file(), "`make test` gets the sample video"
    return scenes.Street(BUILD / "vtest.avi")


@pytest.fixture(scope="session")
def walk(street, tmp_path_factory):
    """Six seconds of real people."""
    return scenes.film(tmp_path_factory.mktemp("walk") / "walk.mp4", street.frames[:60])


@pytest.fixture(scope="session")
def walk_tracks(walk):
    return oddsight.track(walk)


@pytest.fixture
def cli():
    return lambda *arguments: CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


@pytest.fixture
def process():
    """Start the command in a process of its own, after the given Python statements."""

    def start(*arguments, before="", **options):
        code = f"{before}\nfrom oddsight.cli import main\nmain()"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    return start


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a request that leaves this computer."""
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield page
    page.close()
    assert not problems


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database."""
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def postgres_server():
    with servers.Postgres() as server:
        yield server
