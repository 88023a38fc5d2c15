"""How one message reaches a webhook or a phone. MQTT is in `mqtt`."""

import copy
import hashlib
import hmac
import json
import logging
import re
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Protocol

import apprise
import httpx

from oddsight.events.summary import stands_alone
from oddsight.formats.connections import connection_cause
from oddsight.store.rows import Json

_LONGEST_RETRY_S, _TIMEOUT_S = 8.0, 10.0
_REFUSALS = (400, 413, 415, 422)
_REDIRECTS, _MOST_REDIRECTS = (307, 308), 5
"""After any other, HTTP sends a GET with no message."""
_LONGEST_RETRY_AFTER_S = 3600.0
_TARGET_LISTS = ("targets", "topics", "channels", "rooms", "phones", "contacts", "recipients")
"""Where Apprise's services keep those to whom they send one request each."""


class Undelivered(Exception):
    """Its text holds no address, since those hold secrets."""

    def __init__(self, cause: str, refused: bool = False, retry_after_s: float = 0.0) -> None:
        super().__init__(cause)
        self.retry_after_s, self.refused = retry_after_s, refused
        """Whether the fault is this message's, so that it must not hold up the others for ever."""


class Transport(Protocol):
    every_step: bool
    """Whether it takes `update` and `end` too. A phone takes only what is new or has escalated."""
    longest_retry_s: float

    def send(self, message: Json) -> None: ...


class Webhook:
    every_step, longest_retry_s = True, _LONGEST_RETRY_S

    def __init__(self, url: str, secret: str) -> None:
        if not re.match(r"https?://[^\s/]", url, re.I):
            raise ValueError("it must begin with http:// or https://")
        self._url, self._secret = url, secret.encode()
        try:
            self._client = httpx.Client(timeout=_TIMEOUT_S)
        except ValueError:
            raise ValueError("a proxy in the environment is not http://, https:// or socks5://") from None

    def send(self, message: Json) -> None:
        body, stamp = json.dumps(message).encode(), str(int(time.time()))
        signature = hmac.new(self._secret, f"{stamp}.".encode() + body, hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/json",
            "Oddsight-Timestamp": stamp,
            "Oddsight-Signature": f"sha256={signature}",
        }
        try:
            response = self._post(body, headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Undelivered(connection_problem(error)) from None
        if not response.is_success:
            status = response.status_code
            raise Undelivered(f"it answered {status}", status in _REFUSALS, _retry_after_s(response))

    def _post(self, body: bytes, headers: dict[str, str]) -> httpx.Response:
        request = self._client.build_request("POST", self._url, content=body, headers=headers)
        for _ in range(_MOST_REDIRECTS):
            (response := self._client.send(request, stream=True)).close()
            if not (response.status_code in _REDIRECTS and response.next_request):
                return response
            if (request.url.scheme, response.next_request.url.scheme) == ("https", "http"):
                raise Undelivered("it redirects to an address with no encryption")
            request = response.next_request
        raise Undelivered("it redirects too often")


def _retry_after_s(response: httpx.Response) -> float:
    """The header has seconds, or a date."""
    text = response.headers.get("Retry-After", "").strip()
    try:
        wait_s = int(text) if text.isdigit() else parsedate_to_datetime(text).timestamp() - time.time()
    except ValueError:
        return 0.0
    return min(max(wait_s, 0), _LONGEST_RETRY_AFTER_S)


def connection_problem(error: BaseException) -> str:
    """In words, and without the address."""
    if cause := connection_cause(TimeoutError() if isinstance(error, httpx.TimeoutException) else error):
        return cause
    earlier = error.__cause__ or error.__context__
    return connection_problem(earlier) if earlier else type(error).__name__


def notifiers(url: str, picture_of: Callable[[str], bytes | None]) -> list[Notifier]:
    """One for each target of an Apprise address, so that one that refuses neither holds up nor repeats the others."""
    logging.getLogger("apprise").disabled = True  # It logs addresses.
    if not (services := apprise.Apprise()).add(url):
        raise ValueError("Apprise does not know this kind of address, or a part of it is missing")
    return [Notifier(single, picture_of) for service in services for single in _one_for_each_target(service)]


def _one_for_each_target(service: apprise.NotifyBase) -> list[apprise.NotifyBase]:
    lists = {name: value for name, value in vars(service).items() if name in _TARGET_LISTS and isinstance(value, list)}
    singles = []
    for name, targets in lists.items():
        for target in targets:
            vars(single := copy.copy(service)).update({other: [] for other in lists} | {name: [target]})
            singles.append(single)
    # Its length is the count of its requests. Some services reach all their targets with one.
    return singles if 1 < len(service) == len(singles) else [service]


class Notifier:
    every_step, longest_retry_s = False, 30.0

    def __init__(self, service: apprise.NotifyBase, picture_of: Callable[[str], bytes | None]) -> None:
        self._service, self._picture_of = apprise.Apprise(service), picture_of
        self._has_several_targets = len(service) > 1

    def send(self, message: Json) -> None:
        event = message["event"]
        when = datetime.fromisoformat(event["time"])
        body = "\n".join(
            filter(None, [event["reason"], *_other_dangers(event), f"{when:%a %d %b, %H:%M:%S}", message.get("link")])
        )
        title = " ".join(f"{event['kind'].replace('-', ' ').capitalize()} at {event['camera']}".split())
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "event.jpg")
            if jpeg := self._picture_of(event["id"]):
                path.write_bytes(jpeg)
            attach = str(path) if jpeg and all(one.attachment_support for one in self._service) else None
            kind = apprise.NotifyType.FAILURE if event["severity"] == "critical" else apprise.NotifyType.WARNING
            if not self._service.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT, attach=attach):
                # With several targets some may have taken it, so it must not be repeated for ever.
                raise Undelivered("the service did not take it", refused=self._has_several_targets)


def _other_dangers(event: Json) -> list[str]:
    """A fight must not go unsaid because the event is named for a firearm."""
    reasons: dict[str, str] = {}
    for finding in event["findings"]:
        if finding["kind"] != event["kind"] and stands_alone(finding["kind"]):
            reasons.setdefault(finding["kind"], finding["reason"])
    return list(reasons.values())
