"""Phones, webhooks and brokers that misbehave, and that change while `watch` runs."""

import json
import re
import socket
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest
import trustme
from servers import Mosquitto, Receiver, Relay, until

from oddsight.formats.site_file import parse_site
from oddsight.live.destinations import Destinations
from oddsight.live.health import camera_event
from oddsight.notify.transports import Undelivered, Webhook
from oddsight.store.database import Database
from oddsight.store.outbox import Outbox
from oddsight.store.rows import Entry


def message(reason="why"):
    event = Entry(camera_event("a", "fire", reason, datetime.now(UTC)), True).as_json()
    return {"type": "new", "id": event["id"], "delivery": reason, "event": event}


@contextmanager
def running(folder, text):
    destinations = Destinations(Outbox(Database(folder / "store.db"), "local"), lambda _: None)
    destinations.apply(parse_site(text, folder / "site.toml"))
    try:
        yield destinations
    finally:
        destinations.stop()


def test_a_target_that_refuses_neither_repeats_nor_holds_up_the_others(tmp_path):
    with (
        Receiver() as ntfy,
        running(tmp_path, f'notify = [{{ url = "ntfy://{ntfy.place}/bad/good" }}]') as destinations,
    ):
        ntfy.answer = lambda _, body: (403 if json.loads(body)["topic"] == "bad" else 200, {})
        for reason in ("first", "second"):
            for worker in destinations.workers:
                worker.add(message(reason), None)
        until(lambda: len(ntfy.taken) >= 2 and destinations.workers[0].problem)
        assert [one["message"].split()[0] for one in ntfy.messages("/")] == ["first", "second"]


def test_a_webhook_follows_308_and_waits_as_it_is_told(tmp_path):
    times_s = []

    def answer(path, _):
        if path == "/old":
            return 308, {"Location": "/hook"}
        times_s.append(time.monotonic())
        return (200, {}) if len(times_s) > 1 else (429, {"Retry-After": "2"})

    with Receiver() as receiver:
        receiver.answer = answer
        with running(tmp_path, f'webhooks = [{{ url = "http://{receiver.place}/old", secret = "k" }}]') as destinations:
            destinations.workers[0].add(message(), None)
            until(receiver.messages)
        assert times_s[1] - times_s[0] >= 2
        receiver.answer = lambda *_: (302, {"Location": "/hook"})
        with pytest.raises(Undelivered, match="302"):
            Webhook(f"http://{receiver.place}/old", "k").send(message())


def test_a_failed_test_shows_and_a_socks_proxy_is_no_crash(tmp_path, monkeypatch):
    with Receiver() as receiver:
        place = receiver.place
    for name in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("all_proxy", f"socks5://{place}")
    with running(tmp_path, f'webhooks = [{{ url = "http://{place}/hook", secret = "k" }}]') as destinations:
        (worker,) = destinations.workers
        assert worker.test(message()) == destinations.problem_of(worker) == "nothing listens at that port"


def test_it_is_online_after_a_cut_that_the_broker_did_not_notice(tmp_path):
    with Mosquitto() as broker, Relay(broker.port) as relay:
        broker.subscribe()
        with running(tmp_path, f'mqtt = {{ host = "127.0.0.1", port = {relay.port} }}'):
            until(lambda: broker.on("oddsight/available"))
            relay.cut()
            until(lambda: broker.on("oddsight/available").count("online") == 2)
            with suppress(OSError):  # Now the broker notices, unless it has dropped that connection already.
                relay.far_ends[0].shutdown(socket.SHUT_RDWR)
            time.sleep(0.5)
            assert broker.on("oddsight/available")[-1] == "online"


def test_a_broker_with_a_private_authority_needs_its_file_and_says_so(tmp_path):
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    with Mosquitto(authority.issue_cert("127.0.0.1")) as broker:
        text = f'[mqtt]\nhost = "127.0.0.1"\nport = {broker.port}\ntls = true\n'
        with running(tmp_path, text) as destinations:
            (worker,) = destinations.workers
            until(lambda: "its certificate is refused" in destinations.problem_of(worker))
            destinations.apply(parse_site(f'{text}ca_file = "ca.pem"', tmp_path / "site.toml"))
            until(lambda: worker.test(message()) == "delivered")


def test_discovery_has_valid_ids_and_forgets_a_removed_camera(tmp_path):
    with Mosquitto() as broker:
        broker.subscribe()
        text = f'mqtt = {{ host = "127.0.0.1", port = {broker.port}, prefix = "büro" }}\ncameras.a = {{}}\n'

        def discovered():
            latest = {topic: payload for _, topic, payload in broker.heard if topic.endswith("/config")}
            assert all(re.fullmatch(r"[A-Za-z0-9_/-]+", topic) for topic in latest)
            return sorted(json.loads(payload)["device"]["name"] for payload in latest.values() if payload)

        with running(tmp_path, f"{text}cameras.b = {{}}\ncameras.c = {{}}"):
            until(lambda: discovered() == list("aabbcc"))
        with running(tmp_path, f"{text}cameras.b = {{}}") as destinations:
            until(lambda: discovered() == list("aabb"))
            destinations.apply(parse_site(text, tmp_path / "site.toml"))
            until(lambda: discovered() == list("aa"))
