"""The `watch` and `user` verbs. They need the `live` extra."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from oddsight.api.options import (
    AnyPath,
    NetworkChoices,
    checked,
    extra,
    networks_from,
)
from oddsight.core.errors import InputError, OddsightError
from oddsight.core.listener import Listener
from oddsight.core.settings import PORT, Role
from oddsight.formats.time_zones import zone_named
lazy from oddsight.formats.site_file import read_site
lazy from oddsight.store.first_password import FIRST_USER

if TYPE_CHECKING:
    from oddsight.live.watcher import Watcher

_NEW_SITE = Path("site.toml")


@dataclass(frozen=True)
class Page:
    url: str
    first_password: Path
    """The file with the password that was made at the first start, until that is changed."""


@dataclass(frozen=True)
class Watching(Page):
    watcher: Watcher


@contextmanager
def watching(
    site: AnyPath | None = None,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    tls_cert: AnyPath | None = None,
    tls_key: AnyPath | None = None,
    trusted_proxy: str | None = None,
    speed: float = 1.0,
    recognition: bool = True,
    listener: Listener | None = None,
    **choices: Unpack[NetworkChoices],
) -> Iterator[Watching]:
    """Watch a site's cameras and serve the review page for as long as a `with` block lasts.

    Args:
        site: The site file (TOML). By default site.toml in the working folder, which is made if there is none.
        port: The review page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
        tls_cert: A certificate in PEM, with its chain, for HTTPS.
        tls_key: Its private key, unless that is in the same file.
        trusted_proxy: The addresses or networks, with commas, whose X-Forwarded headers count. By default loopback.
        speed: Play files this many times as fast, or as fast as possible at infinity. At any speed but 1, no frame
            is dropped.
        recognition: Look for fights, fire, smoke, firearms, falls, collisions, objects and the site's phrases.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The network options that `help(oddsight)` lists.

    Returns:
        A context manager. Its value has the page's `url`, and the path of the `first_password` file.

    Example:
        >>> with oddsight.watching("site.toml", port=0) as live:
        ...     input(f"The page is at {live.url}. Press Enter to stop.")
    """
    with extra("live"):
        from oddsight.archive.saved_searches import saved
        from oddsight.archive.site_source import SiteSource
        from oddsight.live.watcher import Watcher
        from oddsight.web.dependencies import Services
        from oddsight.web.server import Server

    if not speed > 0:
        raise InputError("--speed must be above 0")
    listener = listener or Listener()
    with Server(host, port, tls_cert, tls_key, trusted_proxy) as server:
        if site is None and not _NEW_SITE.exists():
            _NEW_SITE.write_text("# Oddsight's site file. Its page adds cameras and destinations here.\n")
        file = read_site(_NEW_SITE if site is None else Path(site))
        watcher = Watcher(file, networks_from(choices), zone_named(file.site.timezone), speed, recognition)
        listener.inform("Loading the networks. The first time, that takes some minutes.")
        if recognition:
            watcher.networks.encoders.convert_for_search()
        with watcher:
            services = Services(SiteSource(lambda: watcher.site, watcher.state), watcher.networks, watcher)
            if recognition or saved(services.source):  # Or else with the first search, since it needs SigLIP.
                services.index.start()
            with server.serving(services, listener) as page:
                yield Watching(*page, watcher)


def watch(
    site: AnyPath | None = None,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    tls_cert: AnyPath | None = None,
    tls_key: AnyPath | None = None,
    trusted_proxy: str | None = None,
    speed: float = 1.0,
    recognition: bool = True,
    listener: Listener | None = None,
    **choices: Unpack[NetworkChoices],
) -> None:
    """Watch a site's cameras until Ctrl-C: store and send their events, and serve the review page.

    Args:
        site: The site file (TOML). By default site.toml in the working folder, which is made if there is none.
        port: The review page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
        tls_cert: A certificate in PEM, with its chain, for HTTPS.
        tls_key: Its private key, unless that is in the same file.
        trusted_proxy: The addresses or networks, with commas, whose X-Forwarded headers count. By default loopback.
        speed: Play files this many times as fast, or as fast as possible at infinity. At any speed but 1, no frame
            is dropped.
        recognition: Look for fights, fire, smoke, firearms, falls, collisions, objects and the site's phrases.
        listener: Gets progress and warnings. By default, warnings become Python warnings.
        **choices: The network options that `help(oddsight)` lists.

    Example:
        >>> oddsight.watch("site.toml", port=8420)
    """
    listener = listener or Listener()
    with watching(
        site,
        port=port,
        host=host,
        tls_cert=tls_cert,
        tls_key=tls_key,
        trusted_proxy=trusted_proxy,
        speed=speed,
        recognition=recognition,
        listener=listener,
        **choices,
    ) as live:
        count = len(live.watcher.cameras)
        listener.inform(f"Watching {count} camera{'s' * (count != 1)}: {live.url}")
        tell_of_login(live.first_password, listener)
        try:
            while live.watcher.is_alive:
                threading.Event().wait(1)
        except KeyboardInterrupt:
            return
        raise OddsightError("a part of the watch has stopped")


def tell_of_login(first_password: Path, listener: Listener) -> None:
    if first_password.is_file():
        listener.inform(f"Log in as {FIRST_USER}. The first password is in {first_password}")


def user(site: AnyPath, name: str, *, role: Role | None = None) -> str:
    """Add a user of the review page, or reset one's password, which ends their logins.

    Args:
        site: The site file (TOML), or a scan's result folder.
        name: A new user, or one whose password is lost.
        role: "viewer" or "admin". By default an existing user keeps their role, the first user is an admin, and any
            other is a viewer.

    Returns:
        The new password.

    Example:
        >>> password = oddsight.user("site.toml", "ann", role="viewer")
    """
    with extra("live"):
        from oddsight.archive.scan_source import ScanSource
        from oddsight.store.accounts import Accounts, new_password
        from oddsight.store.state import State

    if Path(site).is_dir():
        database = ScanSource(Path(site)).database
    else:
        (state := State(read_site(Path(site)))).create()
        database = state.database
    accounts, name = Accounts(database), name.strip().lower()
    roles = {one.name: one.role for one in accounts.everyone()}
    chosen = role or roles.get(name, "viewer" if roles else "admin")
    accounts.put(name, checked(chosen, Role, "--role"), password := new_password())
    database.close()
    return password
