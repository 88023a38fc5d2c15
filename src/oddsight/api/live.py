"""The `watch` and `user` verbs. They need the `live` extra."""

import ipaddress
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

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
class Watching:
    url: str
    first_password: Path
    """The file with the password that was made at the first start, until that is changed."""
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
        import uvicorn

        from oddsight.live.watcher import Watcher
        from oddsight.store import first_password
        from oddsight.web.app import application

    if not (speed > 0 and 0 <= port < 2**16):
        raise InputError("--speed must be above 0, and --port from 0 to 65535")
    listener, serving = listener or Listener(), _tls_options(tls_cert, tls_key) | _proxy_options(trusted_proxy)
    with _listening(host, port) as server_socket:
        if site is None and not _NEW_SITE.exists():
            _NEW_SITE.write_text("# Oddsight's site file. Its page adds cameras and destinations here.\n")
        file = read_site(_NEW_SITE if site is None else Path(site))
        watcher = Watcher(file, networks_from(choices), zone_named(file.site.timezone), speed, recognition)
        listener.inform("Loading the networks. The first time, that takes some minutes.")
        with watcher:
            if watcher.accounts.everyone():
                first_password.forget_if_changed(watcher.state, watcher.accounts)
            else:
                first_password.make_first_admin(watcher.state, watcher.accounts)
            config = uvicorn.Config(
                application(watcher), log_level="warning", lifespan="off", timeout_graceful_shutdown=3, **serving
            )
            server, (address, port, *_) = uvicorn.Server(config), server_socket.getsockname()
            thread = threading.Thread(target=server.run, args=([server_socket],), name="serve", daemon=True)
            thread.start()
            if not (ipaddress.ip_address(address).is_loopback or tls_cert or trusted_proxy):
                listener.caution("the page is open to the network without encryption; give --tls-cert and --tls-key")
            try:
                url = f"{'https' if tls_cert else 'http'}://{f'[{address}]' if ':' in address else address}:{port}"
                yield Watching(url, first_password.path_of(watcher.state), watcher)
            finally:
                server.should_exit = True
                thread.join(5)


def _tls_options(certificate: AnyPath | None, key: AnyPath | None) -> dict[str, Any]:
    if certificate is None:
        if key:
            raise InputError("--tls-key needs --tls-cert")
        return {}
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password=b"")
    except ssl.SSLError as error:
        raise InputError(
            "--tls-cert and --tls-key must be a certificate and its key, in PEM, with no passphrase"
        ) from error
    except OSError as error:
        raise InputError(f"--tls-cert or --tls-key: {error.strerror}") from error
    return {"ssl_certfile": certificate, "ssl_keyfile": key}


def _proxy_options(trusted_proxy: str | None) -> dict[str, Any]:
    if trusted_proxy is None:
        return {}
    try:
        networks = [ipaddress.ip_network(one.strip(), strict=False) for one in trusted_proxy.split(",")]
    except ValueError as error:
        raise InputError(f"--trusted-proxy: {error}") from error
    return {"forwarded_allow_ips": list(map(str, networks))}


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
        if live.first_password.is_file():
            listener.inform(f"Log in as {FIRST_USER}. The first password is in {live.first_password}")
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
