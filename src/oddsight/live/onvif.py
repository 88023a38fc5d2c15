"""Asks a camera or a recorder for its streams, over ONVIF."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import onvif
import zeep

from oddsight.core.errors import InputError
from oddsight.formats.addresses import Address
from oddsight.notify.transports import connection_problem

_TIMEOUT_S = 30.0
_RTSP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}


@dataclass(frozen=True)
class Profile:
    name: str
    address: str
    """Without a login."""
    width: int
    height: int
    codec: str


def profiles_of(host: str, user: str, password: str) -> list[Profile]:
    """`host` may have a port. The smallest picture comes first."""
    address = Address.of(host.strip() if "://" in host else f"http://{host.strip()}")
    if not (address and address.scheme == "http"):
        raise InputError("type the camera's host, and its port if that is not 80, as in 192.168.1.20:8000")
    try:
        found = asyncio.run(asyncio.wait_for(_ask(address.host, user, password), _TIMEOUT_S))
    except (onvif.ONVIFError, zeep.exceptions.Error, aiohttp.ClientError, OSError, ValueError) as error:
        raise InputError(_cause(error)) from None
    if not found:
        raise InputError("it offers no video stream")
    return sorted(found, key=lambda profile: profile.width * profile.height)


async def _ask(host: str, user: str, password: str) -> list[Profile]:
    place, proxies = (
        urlsplit(f"//{host}"),
        {key: os.environ[key] for key in {"http_proxy", "https_proxy"} & {*os.environ}},
    )
    # Cameras' clocks are often wrong, and behind a router they name an address that cannot be reached.
    options = {"wsdl_dir": str(Path(onvif.__file__).with_name("wsdl")), "no_cache": True, "nat_override": True}
    camera = onvif.ONVIFCamera(place.hostname, place.port or 80, user, password, adjust_time=True, **options)
    os.environ.update(proxies)  # The library removes them from the whole process.
    try:
        await camera.update_xaddrs()
        media, found = await camera.create_media_service(), []
        for profile in await media.GetProfiles():
            stream = await media.GetStreamUri({"StreamSetup": _RTSP, "ProfileToken": profile.token})
            if (address := Address.of(stream.Uri or "")) and profile.VideoEncoderConfiguration:
                found.append(_profile(profile, address, place.hostname or ""))
        return found
    finally:
        await camera.close()


def _profile(profile: Any, address: Address, hostname: str) -> Profile:
    encoder, port = profile.VideoEncoderConfiguration, urlsplit(f"//{address.host}").port
    host = (f"[{hostname}]" if ":" in hostname else hostname) + (f":{port}" if port else "")
    size = encoder.Resolution.Width, encoder.Resolution.Height
    return Profile(profile.Name or profile.token, f"{address.scheme}://{host}{address.path}", *size, encoder.Encoding)


def _cause(error: BaseException) -> str:
    while isinstance(error, onvif.ONVIFError) and (earlier := error.__cause__ or error.__context__):
        error = earlier
    if isinstance(error, zeep.exceptions.Fault):
        is_refused = "auth" in f"{error.message} {[*map(str, error.subcodes or ())]}".lower()
        return "the user name or the password is wrong" if is_refused else f"it answers: {error.message}"
    if isinstance(error, zeep.exceptions.TransportError) and error.status_code in (401, 403):
        return "the user name or the password is wrong"
    if isinstance(error, aiohttp.ClientConnectorError):
        return connection_problem(error.os_error)
    if isinstance(error, OSError):
        return connection_problem(error)
    return "it does not speak ONVIF at that port. Many cameras need ONVIF switched on, with a user of its own"
