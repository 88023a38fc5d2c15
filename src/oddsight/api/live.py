"""The `watch` and `user` verbs. They need the `live` extra."""

import ipaddress
import os
import socket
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

if TYPE_CHECKING:
    from oddsight.live.watcher import Watcher

_FIRST_USER = "admin"


@dataclass(frozen=True)
class Watching:
    url: str
    first_password: Path
    """The file with the password that was made at the first start, for as long as nobody deletes it."""
    watcher: Watcher


@contextmanager
def watching(
    site: AnyPath,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    speed: float = 1.0,
    recognition: bool = True,
    listener: Listener | None = None,
    **choices: Unpack[NetworkChoices],
) -> Iterator[Watching]:
    """Watch a site's cameras and serve the review page for as long as a `with` block lasts.

    Args:
        site: The site file (TOML), with a source for each camera.
        port: The review page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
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
        import uvicorn

        from oddsight.live.watcher import Watcher
        from oddsight.store.accounts import new_password
        from oddsight.web.app import application

    if not (speed > 0 and 0 <= port < 2**16):
        raise InputError("--speed must be above 0, and --port from 0 to 65535")
    listener, file = listener or Listener(), read_site(Path(site))
    with _listening(host, port) as server_socket:
        watcher = Watcher(file, networks_from(choices), zone_named(file.site.timezone), speed, recognition)
        note = watcher.state.folder / "first-password.txt"
        listener.inform("Loading the networks. The first time, that takes some minutes.")
        with watcher:
            if not watcher.accounts.everyone():
                if not (password := os.environ.get("ODDSIGHT_ADMIN_PASSWORD")):
                    note.touch(0o600)
                    note.write_text(f"{(password := new_password())}\n")
                watcher.accounts.put(_FIRST_USER, "admin", password)
            config = uvicorn.Config(
                application(watcher), log_level="warning", lifespan="off", timeout_graceful_shutdown=3
            )
            server, (address, port, *_) = uvicorn.Server(config), server_socket.getsockname()
            thread = threading.Thread(target=server.run, args=([server_socket],), name="serve", daemon=True)
            thread.start()
            if not ipaddress.ip_address(address).is_loopback:
                listener.caution("the page is open to the network without encryption; put a TLS proxy in front of it")
            try:
                yield Watching(f"http://{f'[{address}]' if ':' in address else address}:{port}", note, watcher)
            finally:
                server.should_exit = True
                thread.join(5)


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        # asyncio sets this only on sockets of its own making. Without it, every answer waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener
    except OSError as error:
        raise OddsightError(
            f"cannot listen on {host}, port {port}: {error.strerror.split(' (')[0] if error.strerror else error}"
        ) from error


def watch(
    site: AnyPath,
    *,
    port: int = PORT,
    host: str = "127.0.0.1",
    speed: float = 1.0,
    recognition: bool = True,
    listener: Listener | None = None,
    **choices: Unpack[NetworkChoices],
) -> None:
    """Watch a site's cameras until Ctrl-C: store and send their events, and serve the review page.

    Args:
        site: The site file (TOML), with a source for each camera.
        port: The review page's port. 0 takes any free one.
        host: The address to listen on. "0.0.0.0" opens the page to the network.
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
        site, port=port, host=host, speed=speed, recognition=recognition, listener=listener, **choices
    ) as live:
        count = len(live.watcher.cameras)
        listener.inform(f"Watching {count} camera{'s' * (count != 1)}: {live.url}")
        if live.first_password.is_file():
            listener.inform(f"Log in as {_FIRST_USER}. The first password is in {live.first_password}")
        try:
            while live.watcher.is_alive:
                threading.Event().wait(1)
        except KeyboardInterrupt:
            return
        raise OddsightError("a part of the watch has stopped")


def user(site: AnyPath, name: str, *, role: Role | None = None) -> str:
    """Add a user of the review page, or reset one's password, which ends their logins.

    Args:
        site: The site file (TOML).
        name: A new user, or one whose password is lost.
        role: "viewer" or "admin". By default an existing user keeps their role, the first user is an admin, and any
            other is a viewer.

    Returns:
        The new password.

    Example:
        >>> password = oddsight.user("site.toml", "ann", role="viewer")
    """
    with extra("live"):
        from oddsight.store.accounts import Accounts, new_password
        from oddsight.store.state import State

    (state := State(read_site(Path(site)))).create()
    accounts, name = Accounts(state.database), name.strip().lower()
    roles = {one.name: one.role for one in accounts.everyone()}
    chosen = role or roles.get(name, "viewer" if roles else "admin")
    accounts.put(name, checked(chosen, Role, "--role"), password := new_password())
    state.database.close()
    return password
