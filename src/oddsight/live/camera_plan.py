"""What a camera is started with. When that changes in the site file, the camera is started again."""

from dataclasses import dataclass, field
from pathlib import Path

from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.core.errors import InputError
from oddsight.formats.addresses import Address, is_network_address
from oddsight.formats.certificates import Trust, certificates_in, fingerprint_in
from oddsight.formats.site_file import SiteFile
from oddsight.formats.streams import StreamSource, is_stream
from oddsight.formats.video import Video
from oddsight.live.feed import Playback
from oddsight.store.secrets import expanded


@dataclass(frozen=True)
class CameraPlan:
    source: StreamSource | Path
    second_source: StreamSource | None
    playback: Playback
    recognition_fingerprint: str | None
    recognition: RecognitionConfig | None = field(compare=False)


def plan_of(site: SiteFile, name: str, speed: float, recognition: RecognitionConfig | None) -> CameraPlan:
    """Raises a `SettingError` for all that can be seen to be wrong without connecting."""
    entry, trust = site.site.cameras[name], trust_of(site, name)
    if not entry.source:
        raise site.error(name, "source", "`watch` needs one: an rtsp:// or http:// address, a device or a file")
    source = _source(site, name, "source", entry.source, trust)
    second = _source(site, name, "record_source", entry.record_source, trust) if entry.record_source else None
    if isinstance(second, Path):
        raise site.error(name, "record_source", "it must be a stream")
    own = recognition and recognition.under(site.site, name)
    second = second if site.site.record_of(name) != "off" else None
    return CameraPlan(source, second, Playback(entry.loop, speed), own.fingerprint if own else None, own)


def trust_of(site: SiteFile, name: str) -> Trust:
    stated = site.site.cameras[name].certificate
    if not stated:
        return None
    if fingerprint := fingerprint_in(stated):
        return fingerprint
    try:
        certificates_in(path := site.path.parent / stated)
    except InputError as error:
        raise site.error(name, "certificate", error) from error
    return path


def _source(site: SiteFile, name: str, key: str, stated: str, trust: Trust) -> StreamSource | Path:
    """A stream, or a file that is known to open. It may be a mistyped address, so no message repeats it."""
    source = expanded(stated, site, f"cameras.{name}.{key}").strip()
    if is_network_address(source) and not Address.of(source):
        raise site.error(name, key, "write it as rtsp://user:password@host:port/path")
    if is_stream(source):
        return StreamSource(source, trust)
    path = site.path.parent / source
    if "://" in source or not path.is_file():
        raise site.error(name, key, "it is neither an rtsp:// or http:// address, nor a device, nor a file")
    try:
        with Video(path):
            return path
    except InputError as error:
        raise site.error(name, key, error) from error


Plans = dict[str, CameraPlan]
