"""Connecting to cameras as people own them."""

import hashlib
import ssl
import subprocess
import time
from contextlib import suppress
from itertools import islice
from urllib.parse import quote, unquote, urlsplit
from zoneinfo import ZoneInfo

import av
import pytest
import trustme
from hypothesis import given
from hypothesis import strategies as st
from scenes import moving_pattern
from servers import MediaMtx, Relay, free_port, program, until

from oddsight import InputError
from oddsight.formats.addresses import Address
from oddsight.formats.certificates import Untrusted, fingerprint_in
from oddsight.formats.streams import Stream, StreamSource
from oddsight.live.feed import Feed, Playback

LOGIN = f"guard:{MediaMtx.SECRET}@"
AUTHORITY = trustme.CA()


def frames_from(address, trust=None, count=3):
    with Stream(StreamSource(address, trust)) as stream:
        return len(list(islice(stream.frames(), count)))


def once_it_is_there(address, count=3):
    def tried():
        with suppress(InputError):
            return frames_from(address, count=count)

    return until(tried, 30)


@pytest.fixture(scope="module")
def pattern(tmp_path_factory):
    return moving_pattern(tmp_path_factory.mktemp("pattern") / "a.mp4")


@pytest.fixture(scope="module")
def camera(pattern):
    """Its certificate is for a name, as from a factory, and it is reached by its number."""
    with MediaMtx(AUTHORITY.issue_cert("camera.example", "localhost")) as server:
        server.feed(pattern, "a")
        once_it_is_there(server.address("a", LOGIN))
        yield server


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("rtsp://a:p#s/s@x@cam/1", ["rtsp://a:p%23s%2Fs%40x@cam/1"]),
        ("rtsp://a:p%40@cam/1", ["rtsp://a:p%40@cam/1"]),
        ("rtsp://a:p%41@cam/1", ["rtsp://a:p%2541@cam/1", "rtsp://a:pA@cam/1"]),
        ("rtsp://a:123/b:c@cam:554/1", ["rtsp://a:123%2Fb%3Ac@cam:554/1"]),
        ("RTSP://me@x.example:p@[::1]:554", ["rtsp://me%40x.example:p@[::1]:554"]),
        ("http://a:p@cam/v?user=a@b", ["http://a:p@cam/v?user=a@b"]),
        ("http://cam:80/v?user=a@b", ["http://cam:80/v?user=a@b"]),
    ],
)
def test_a_password_may_be_pasted_as_it_is(typed, sent):
    assert Address.of(typed).urls() == sent


@given(st.text("aZ19 !#$&*+,/:;?=@%[]é", min_size=1, max_size=12))
def test_an_encoded_password_arrives_as_it_was(password):
    (url,) = Address.of(f"rtsp://me:{quote(password, safe='')}@cam:554/a?b=c").urls()
    assert (unquote(urlsplit(url).password), urlsplit(url).hostname) == (password, "cam")


def test_a_certificate_is_refused_until_it_is_trusted_by_fingerprint_or_file(camera, tmp_path):
    address = f"rtsps://{LOGIN}127.0.0.1:{camera.tls_port}/a"
    (own := camera.certificate.cert_chain_pems[0]).write_to_path(tmp_path / "own.pem")
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(own.bytes().decode())).hexdigest()
    with pytest.raises(Untrusted, match="unable to get local issuer") as refusal:
        frames_from(address)
    assert refusal.value.fingerprint == fingerprint_in(f"SHA256 Fingerprint={fingerprint}")
    assert frames_from(address, refusal.value.fingerprint) == frames_from(address, tmp_path / "own.pem") == 3
    with pytest.raises(Untrusted, match="not the one that was trusted"):
        frames_from(address, fingerprint_in("0" * 64))


def test_a_valid_certificate_needs_no_setting_but_must_name_the_host(camera, tmp_path, monkeypatch):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    assert frames_from(f"rtsps://{LOGIN}localhost:{camera.tls_port}/a") == 3
    with pytest.raises(Untrusted, match="mismatch"):
        frames_from(f"rtsps://{LOGIN}127.0.0.1:{camera.tls_port}/a")


def test_ffmpeg_itself_refuses_another_certificate_than_the_one_that_was_checked(camera, monkeypatch):
    other = ssl.PEM_cert_to_DER_cert(trustme.CA().issue_cert("camera.example").cert_chain_pems[0].bytes().decode())
    monkeypatch.setattr("oddsight.formats.certificates._handshake", lambda *_: (other, "camera.example"))
    with pytest.raises(InputError):
        frames_from(f"rtsps://{LOGIN}127.0.0.1:{camera.tls_port}/a", fingerprint_in(hashlib.sha256(other).hexdigest()))


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("rtsp://127.0.0.1:{port}/a", "needs a name and a password"),
        ("rtsp://{login}127.0.0.1:{port}/b", "no stream at that path"),
        ("rtsp://{login}127.0.0.1:{closed}/a", "nothing listens at that port"),
    ],
)
def test_the_real_cause_is_named(camera, address, cause):
    with pytest.raises(InputError, match=cause):
        frames_from(address.format(login=LOGIN, port=camera.port, closed=free_port()))


def test_a_wrong_password_is_tried_once_until_someone_asks_again(camera):
    with Relay(camera.port) as relay:
        source = StreamSource(f"rtsp://guard:wrong@127.0.0.1:{relay.port}/a")
        (feed := Feed("a", source, Playback(False, 1), ZoneInfo("UTC"), lambda: None, None)).start()
        assert "the password is wrong" in until(lambda: feed.problem) and "5 minutes" in feed.problem
        time.sleep(2)
        assert len(relay.connections) == 1
        feed.retry_now()
        until(lambda: "10 minutes" in feed.problem)
        feed.stop()


def test_a_camera_may_take_six_seconds_to_answer(camera):
    with Relay(camera.port, delay_s=6) as relay:
        assert frames_from(f"rtsp://{LOGIN}127.0.0.1:{relay.port}/a") == 3


def test_a_camera_may_offer_only_udp(pattern):
    with MediaMtx(transport="udp") as server:
        server.feed(pattern, "a")
        assert once_it_is_there(server.address("a", LOGIN)) == 3


@pytest.mark.parametrize(("codec", "header"), [("libx264", b"\x06"), ("libx265", b"\x4e\x01")])
def test_malformed_sei_data_costs_no_frame(tmp_path, codec, header):
    """Each picture gets a note that says it is longer than it is."""
    plain = moving_pattern(tmp_path / "a.ts", 2, "320x240", "-c:v", codec, "-x265-params", "log-level=none")
    with av.open(plain) as source, av.open(tmp_path / "b.ts", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda one: one.size, source.demux()):
            delimiter, start, rest = bytes(packet).partition(b"\0\0\1")[2].partition(b"\0\0\1")
            edited = av.Packet(start + delimiter + start + header + b"\x05\xc8short\x80" + start + rest)
            edited.stream, edited.time_base, edited.pts, edited.dts = stream, packet.time_base, packet.pts, packet.dts
            target.mux(edited)
    address = f"http://127.0.0.1:{free_port()}/a"
    serve = [program("ffmpeg"), "-v", "quiet", "-nostdin", "-f", "data", "-i", tmp_path / "b.ts", "-map", "0"]
    with subprocess.Popen([*serve, "-c", "copy", "-f", "data", "-listen", "1", address]):
        assert once_it_is_there(address, count=99) == 20
