import hashlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import filelock
import hypothesis
import numpy as np
import pytest
import scenes
import servers
from typer.testing import CliRunner

import oddsight
from oddsight.cli.commands import app

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build"
PACKAGE = Path(oddsight.__file__).parent
LONGEST_FILES = ("test_real_data", "test_teaching", "test_pipeline", "test_live", "test_recognition", "test_damage")
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    # That check goes by the clock, so a busy machine could fail it.
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")


if "PYTEST_XDIST_WORKER" in os.environ:  # Each worker has one core, and threads that wait for each other waste it.
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The quick tier downloads and converts no network, so it is quick on a new machine too."""
    for item in items:
        if "networks" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    # The longest files go first, or one worker would be left with them at the end.
    items.sort(key=lambda item: item.path.stem not in LONGEST_FILES)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Converted networks last from run to run, and all workers share them. Tracks do not last."""
    folder = tmp_path_factory.mktemp("cache")
    for kind in ("networks", "compiled"):
        (shared := BUILD / "test-cache" / kind).mkdir(parents=True, exist_ok=True)
        (folder / kind).symlink_to(shared)
    os.environ |= {"ODDSIGHT_CACHE": str(folder), "TZ": "UTC"}
    time.tzset()
    return folder


@pytest.fixture(scope="session")
def networks(cache, tmp_path_factory):
    """Download and convert the default networks first, so that no test depends on an earlier one having done so."""
    sources = [path for name in ("networks", "analysers/actions") for path in (PACKAGE / name).rglob("*.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    stamp = cache / "networks" / "prepared-for-tests"
    with filelock.FileLock(BUILD / "test-cache/preparing.lock"):
        if not (stamp.is_file() and stamp.read_text() == digest):
            load_every_network(tmp_path_factory.mktemp("networks"))
            stamp.write_text(digest)


def load_every_network(folder):
    """`watching` does so before it starts. A process of its own keeps their memory out of this one."""
    scenes.film(folder / "blank.mp4", [np.zeros((96, 96, 3), np.uint8)] * 2)
    (folder / "site.toml").write_text('cameras.blank.source = "blank.mp4"')
    code = "import oddsight\nwith oddsight.watching('site.toml', port=0): pass"
    subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


@pytest.fixture(scope="session")
def data():
    """The folder of data sets that docs/benchmarks.md describes. They do not ship, so a test may lack them."""
    named = os.environ.get("ODDSIGHT_DATA")
    folder = Path(named or ROOT.parent / "shared/data").absolute()
    if not folder.is_dir():
        (pytest.fail if named else pytest.skip)(f"no data sets in {folder}; ODDSIGHT_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def street(networks):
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
    """Start the command in a process of its own, after the given Python statements. It ends with the test."""
    started = []

    def start(*arguments, before="", **options):
        # A shell starts a background job with Ctrl-C ignored, and its children would inherit that.
        ctrl_c = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
        code = f"{ctrl_c}\n{before}\nfrom oddsight.cli import main\nmain()"
        command = [sys.executable, "-c", code, *map(str, arguments)]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options))
        return started[-1]

    yield start
    for one in started:
        one.kill()
        one.wait()


@pytest.fixture(scope="session")
def playwright():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=1000 * servers.PATIENCE_S)
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def browser(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on a script error, or on a request that leaves this computer."""
    page, problems = browser.new_page(), []
    page.set_default_timeout(1000 * servers.PATIENCE_S)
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
