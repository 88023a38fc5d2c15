"""The site file's keys for `watch`. docs/live.md explains them. Any text may hold ${NAME} from the environment."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from oddsight.core.findings import Severity
from oddsight.core.keys import LOWER_CASE, ONE_OR_MANY, Schedule, Strict
from oddsight.core.settings import ALERTS_PER_DAY, Privacy

AlertRate = Annotated[float, Field(gt=0, le=100_000)]
Record = Annotated[Literal["off", "events", "activity", "all"], LOWER_CASE]


class Watch(Strict):
    state: Path = Path("oddsight-state")
    database: str | None = Field(default=None, repr=False)
    clips: Path | None = None
    url: str | None = None
    models: Annotated[list[Path], ONE_OR_MANY] = []
    alerts_per_day: AlertRate = ALERTS_PER_DAY
    privacy: Annotated[Privacy, LOWER_CASE] = "none"
    before_s: float = Field(default=5, ge=0, le=15)
    after_s: float = Field(default=5, ge=0, le=15)
    keep_days: float = Field(default=30, gt=0)
    keep_gb: float = Field(default=20, gt=0)
    record: Record = "events"
    frozen_s: float = Field(default=60, ge=0)


class Route(Strict):
    """Which events a destination gets."""

    severity: Annotated[Severity, LOWER_CASE] = "warning"
    schedule: Schedule = []
    cameras: Annotated[list[str], ONE_OR_MANY] = []
    kinds: Annotated[list[Annotated[str, LOWER_CASE]], ONE_OR_MANY] = []


class Mqtt(Route):
    host: str
    port: int | None = Field(default=None, ge=1, le=65_535)
    tls: bool = False
    ca_file: Path | None = None
    username: str | None = None
    password: str | None = Field(default=None, repr=False)
    prefix: str = Field(default="oddsight", pattern=r"^[\w-]+(/[\w-]+)*$")
    discovery: str = Field(default="homeassistant", pattern=r"^[\w/-]*$")


class Webhook(Route):
    url: str = Field(repr=False)
    secret: str = Field(min_length=1, repr=False)


class Notification(Route):
    url: str = Field(repr=False)
