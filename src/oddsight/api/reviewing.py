"""The `review` and `export` verbs."""

import getpass
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oddsight.api.live import Page, tell_of_login
from oddsight.api.options import AnyPath, extra, networks_from
from oddsight.api.outputs import output_file
from oddsight.core.errors import InputError
from oddsight.core.listener import Listener
from oddsight.core.settings import PORT
from oddsight.formats.atomic import staged_file
from oddsight.store.scan_store import sole_use
lazy from oddsight.archive.export import Selection, write_export
lazy from oddsight.archive.footage import Footage
lazy from oddsight.archive.moments import span_from
lazy from oddsight.archive.scan_source import ScanSource
lazy from oddsight.archive.site_source import SiteSource
lazy from oddsight.formats.site_file import read_site
lazy from oddsight.store.state import State

if TYPE_CHECKING:
    from oddsight.archive.source import Source


@contextmanager
def opened_source(path: Path) -> Iterator[Source]:
    source: Source
    if path.is_dir():
        source = ScanSource(path)
    elif path.exists() and path.suffix.lower() != ".toml":
        raise InputError(f"{path}: give the folder that `scan` wrote, or a site file")
    elif (state := State(site := read_site(path))).exists:
        source = SiteSource(lambda: site, state)
    else:
        raise InputError(f"{path}: `oddsight watch` has stored nothing for this site")
    with closing(source.database):
        yield source


@contextmanager
def reviewing(
    source: AnyPath,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    tls_cert: AnyPath | None = None,
    tls_key: AnyPath | None = None,
    trusted_proxy: str | None = None,
    listener: Listener | None = None,
) -> Iterator[Page]:
    """Serve the review app on what is stored, for as long as a `with` block lasts.

    Args:
        source: A scan's result folder, or a site file.
        port: The page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
        tls_cert: A certificate in PEM, with its chain, for HTTPS.
        tls_key: Its private key, unless that is in the same file.
        trusted_proxy: The addresses or networks, with commas, whose X-Forwarded headers count. By default loopback.
        listener: Gets warnings. By default, they become Python warnings.

    Returns:
        A context manager. Its value has the page's `url`, and the path of the `first_password` file.

    Example:
        >>> with oddsight.reviewing("result", port=0) as page:
        ...     input(f"The page is at {page.url}. Press Enter to stop.")
    """
    with extra("live"):
        from oddsight.web.dependencies import Services
        from oddsight.web.server import Server

    with ExitStack() as stack:
        stored = stack.enter_context(opened_source(path := Path(source)))
        if path.is_dir():
            stack.enter_context(sole_use(path))
        server = stack.enter_context(Server(host, port, tls_cert, tls_key, trusted_proxy))
        with server.serving(Services(stored, networks_from({})), listener or Listener()) as page:
            yield Page(*page)


def review(
    source: AnyPath,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    tls_cert: AnyPath | None = None,
    tls_key: AnyPath | None = None,
    trusted_proxy: str | None = None,
    listener: Listener | None = None,
) -> None:
    """Serve the review app on what is stored, until Ctrl-C: judge events, play footage, and export it.

    Args:
        source: A scan's result folder, or a site file.
        port: The page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
        tls_cert: A certificate in PEM, with its chain, for HTTPS.
        tls_key: Its private key, unless that is in the same file.
        trusted_proxy: The addresses or networks, with commas, whose X-Forwarded headers count. By default loopback.
        listener: Gets the page's address, and warnings. By default, warnings become Python warnings.

    Example:
        >>> oddsight.review("result", port=8420)
    """
    listener = listener or Listener()
    access = {"tls_cert": tls_cert, "tls_key": tls_key}
    with reviewing(source, port=port, host=host, trusted_proxy=trusted_proxy, listener=listener, **access) as page:
        listener.inform(f"Reviewing {source}: {page.url}")
        tell_of_login(page.first_password, listener)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(1)


def export(
    source: AnyPath,
    output: AnyPath,
    *,
    since: date | str | float,
    until: date | str | float,
    camera: str | None = None,
    keep: Sequence[int | str] = (),
    listener: Listener | None = None,
) -> dict[str, Any]:
    """Write a stretch of one camera's footage as a zip file: one video, its events, and checksums.

    Args:
        source: A scan's result folder, or a site file.
        output: A .zip file.
        since: A date and time, or a time of day if only one day has footage then. With no date, seconds or "1:30".
        until: The same. A time of day is the next one after `since`.
        camera: It may be left out if there is only one.
        keep: Blur everyone but these tracks.
        listener: Gets progress and warnings. By default, warnings become Python warnings.

    Returns:
        What the zip file's export.json holds: its `parts`, its `gaps`, and whether it was `re_encoded`.

    Example:
        >>> oddsight.export("result", "door.zip", camera="door", since="2026-03-01T23:38", until="23:45")
    """
    listener = listener or Listener()
    if Path(output).is_file():
        raise InputError(f"{output}: it may be evidence, so it is not replaced; move it, or choose another output")
    target = output_file(output, "an export", (".zip",), [source])
    with opened_source(Path(source)) as stored:
        footage = Footage(stored, chosen_camera(stored.cameras(), camera))
        wanted = Selection(footage, *span_from(footage, since, until), [str(track) for track in keep])
        wanted.files()
        with staged_file(target) as staging, listener.task("Exporting", 1) as report:
            manifest = write_export([wanted], getpass.getuser(), staging, report)
    for gap in manifest["gaps"]:
        listener.caution(f"{footage.camera} has no footage from {gap['since']} to {gap['until']}")
    return manifest


def chosen_camera(cameras: list[str], given: str | None) -> str:
    alike = [name for name in cameras if given is None or name.casefold() == given.strip().casefold()]
    if given in cameras or len(alike) == 1:
        return given if given in cameras else alike[0]
    raise InputError(f"--camera: choose one of {', '.join(cameras[:50])}")
