"""Events to an MQTT broker, with an availability topic and Home Assistant's discovery."""

import hashlib
import json
import re
import sys
from contextlib import suppress
from itertools import product
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from oddsight.core.watch_settings import Mqtt
from oddsight.notify.transports import Undelivered, connection_problem
from oddsight.store.rows import Json

_KEEPALIVE_S, _ACKNOWLEDGED_WITHIN_S = 15, 5
_NOT_CONNECTED = "not connected"
_ENTITIES = ("binary_sensor", "alert"), ("sensor", "state")


def topic_name(camera: str) -> str:
    """Any other character could be a wildcard or a level."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", camera)
    return plain if plain == camera else f"{plain}_{hashlib.sha256(camera.encode()).hexdigest()[:6]}"


class Broker:
    every_step, longest_retry_s = True, 1.0

    def __init__(self, settings: Mqtt, installation: str) -> None:
        """`installation` is any text that tells this `watch` from others, and is the same after a restart."""
        self.settings, self._available = settings, f"{settings.prefix}/available"
        self._cameras: list[str] = []
        self._discovery_topics: set[str] = set()
        self._open: dict[str, str] = {}
        """The camera of each event that has not ended."""
        self._states: dict[str, str] = {}
        self._problem = _NOT_CONNECTED
        self._pending: tuple[str, paho.MQTTMessageInfo] | None = None
        # With the same id, a broker drops the old connection and sends its will before it takes the new one.
        name = f"oddsight{hashlib.sha256(installation.encode()).hexdigest()[:15]}"
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2, name)
        client.username_pw_set(settings.username, settings.password)
        client.will_set(self._available, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_connect_fail = self._connected, self._failed
        client.on_message = self._forget_if_removed
        if uses_tls := settings.tls or bool(settings.ca_file):
            try:
                client.tls_set(str(settings.ca_file) if settings.ca_file else None)
            except OSError:
                raise ValueError("ca_file is not a file with a certificate in PEM") from None
        client.connect_async(settings.host, settings.port or (8883 if uses_tls else 1883), _KEEPALIVE_S)

    @property
    def problem(self) -> str:
        return "" if self._client.is_connected() else self._problem

    def set_cameras(self, cameras: list[str]) -> None:
        if cameras != self._cameras:
            self._cameras = cameras
            if self._client.is_connected():
                self._announce_cameras()

    def start(self) -> None:
        self._client.loop_start()

    def stop(self) -> None:
        if self._client.is_connected():
            with suppress(RuntimeError):  # The connection broke just then.
                self._client.publish(self._available, "offline", qos=1, retain=True).wait_for_publish(2)
        self._client.disconnect()
        self._client.loop_stop()

    def send(self, message: Json) -> None:
        """It has arrived when the broker acknowledges it."""
        if not self._client.is_connected():
            raise Undelivered(self._problem)
        # Paho sends an unacknowledged message again by itself, so a retry only waits for that one.
        if not (self._pending and self._pending[0] == message["delivery"]):
            topic = f"{self.settings.prefix}/events"
            self._pending = message["delivery"], self._client.publish(topic, json.dumps(message), qos=1)
        try:
            self._pending[1].wait_for_publish(_ACKNOWLEDGED_WITHIN_S)
        except RuntimeError, ValueError:
            self._pending = None
        if not (self._pending and self._pending[1].is_published()):
            raise Undelivered("the broker did not acknowledge it")
        event = message["event"]
        if message["type"] == "end":
            self._open.pop(event["id"], None)
        elif message["type"] != "test":
            self._open[event["id"]] = event["camera"]
        if event["camera"] in self._cameras:
            self._publish_state(event["camera"])

    def report(self, camera: str, state: str) -> None:
        if self._states.get(camera) != state:
            self._states[camera] = state
            self._publish_state(camera)

    def _publish_state(self, camera: str) -> None:
        topic = f"{self.settings.prefix}/{topic_name(camera)}"
        self._client.publish(f"{topic}/alert", "ON" if camera in list(self._open.values()) else "OFF", retain=True)
        self._client.publish(f"{topic}/state", self._states.get(camera, "connecting"), retain=True)

    def _failed(self, client: paho.Client, data: Any) -> None:
        """Paho passes no cause, but calls this while it handles one."""
        self._problem = connection_problem(error) if (error := sys.exception()) else _NOT_CONNECTED

    def _connected(self, client: paho.Client, data: Any, flags: Any, reason: Any, properties: Any) -> None:
        self._problem = f"the broker says: {reason}" if reason.is_failure else _NOT_CONNECTED
        if not reason.is_failure:
            client.publish(self._available, "online", qos=1, retain=True)
            self._announce_cameras()

    def _announce_cameras(self) -> None:
        self._discovery_topics = set(configs := self._discovery_configs())
        for topic, config in configs.items():
            self._client.publish(topic, json.dumps(config), qos=1, retain=True)
        for camera in self._cameras:
            self._publish_state(camera)
        if self.settings.discovery:  # Each subscription brings the retained ones again.
            self._client.subscribe(
                [(f"{self.settings.discovery}/{kind}/+/{part}/config", 0) for kind, part in _ENTITIES]
            )

    def _discovery_configs(self) -> dict[str, Json]:
        """By their topics."""
        configs, prefix = {}, self.settings.prefix
        for camera, (component, part) in product(self._cameras if self.settings.discovery else (), _ENTITIES):
            device = f"{topic_name(prefix.replace('/', '_'))}_{topic_name(camera)}"
            configs[f"{self.settings.discovery}/{component}/{device}/{part}/config"] = {
                "name": part.capitalize(),
                "unique_id": f"{device}_{part}",
                "state_topic": f"{prefix}/{topic_name(camera)}/{part}",
                "availability_topic": self._available,
                "device": {"identifiers": [device], "name": camera, "manufacturer": "Oddsight"},
            } | ({"device_class": "safety"} if part == "alert" else {})
        return configs

    def _forget_if_removed(self, client: paho.Client, data: Any, message: paho.MQTTMessage) -> None:
        """Clear the discovery of a camera that this site no longer has."""
        with suppress(ValueError, KeyError, TypeError):  # It is empty, or another program's.
            config = json.loads(message.payload)
            is_ours = message.retain and config["availability_topic"] == self._available
            if is_ours and message.topic not in self._discovery_topics:
                client.publish(message.topic, qos=1, retain=True)
                if config["device"]["name"] not in self._cameras:
                    client.publish(config["state_topic"], retain=True)
