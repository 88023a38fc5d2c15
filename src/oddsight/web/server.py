"""Serves the app from a thread."""

import ipaddress
import os
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import uvicorn

from oddsight.core.errors import InputError, OddsightError
from oddsight.core.listener import Listener
from oddsight.store import first_password
from oddsight.web.app import application
from oddsight.web.dependencies import Services

AnyPath = str | os.PathLike[str]


class Server:
    """Making one checks its options and takes its port, so that a mistake shows before any slow start."""

    def __init__(
        self, host: str, port: int, tls_cert: AnyPath | None, tls_key: AnyPath | None, trusted_proxy: str | None
    ) -> None:
        if not 0 <= port < 2**16:
            raise InputError("--port must be from 0 to 65535")
        self._options = _tls_options(tls_cert, tls_key) | _proxy_options(trusted_proxy)
        self._scheme, self._socket = "https" if tls_cert else "http", _listening(host, port)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self._socket.close()

    @contextmanager
    def serving(self, services: Services, listener: Listener) -> Iterator[tuple[str, Path]]:
        """Gives the page's address, and the file of the first password."""
        folder = services.source.folder
        if services.accounts.everyone():
            first_password.forget_if_changed(folder, services.accounts)
        else:
            first_password.make_first_admin(folder, services.accounts)
        config = uvicorn.Config(
            application(services), log_level="warning", lifespan="off", timeout_graceful_shutdown=3, **self._options
        )
        server, (address, port, *_) = uvicorn.Server(config), self._socket.getsockname()
        thread = threading.Thread(target=server.run, args=([self._socket],), name="serve", daemon=True)
        thread.start()
        if not (ipaddress.ip_address(address).is_loopback or self._options):
            listener.caution("the page is open to the network without encryption; give --tls-cert and --tls-key")
        with closing(services):
            try:
                url = f"{self._scheme}://{f'[{address}]' if ':' in address else address}:{port}"
                yield url, first_password.path_of(folder)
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
