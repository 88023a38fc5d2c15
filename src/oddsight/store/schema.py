"""The tables. A change here needs a migration in `migrations/versions`. Times are seconds since 1970."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

metadata = MetaData()
_SERIAL = BigInteger().with_variant(Integer, "sqlite")


def _of_event(**options: bool) -> Column:
    return Column("event", Text, ForeignKey("events.id", ondelete="CASCADE"), nullable=False, **options)  # type: ignore[arg-type]


def _required(kind: type, *names: str) -> list[Column]:
    return [Column(name, kind, nullable=False) for name in names]


events = Table(
    "events",
    metadata,
    Column("id", Text, primary_key=True),
    *_required(Text, "node", "camera", "kind", "severity", "review"),
    *_required(Double, "time_s", "written_s"),
    *_required(Boolean, "open"),
    *_required(JSON, "event", "marks", "told"),
    Column("label", Text),
    Column("suppressed_by", Text),
    Column("clip", JSON(none_as_null=True)),
    Column("clip_bytes", BigInteger),
    Index("events_by_time", "time_s", "id", "review", "camera", "kind", "severity"),
    Index("events_by_camera", "camera", "time_s", "id", "review", "kind", "severity"),
    Index("events_by_kind", "kind", "time_s", "id", "review", "camera", "severity"),
    Index("events_by_review", "review", "time_s", "id", "camera", "kind", "severity"),
    Index("events_by_severity", "severity", "time_s", "id", "review", "camera", "kind"),
    Index("events_by_age", "written_s"),
    Index("events_open", "open", "node"),
    Index("events_by_clip", "clip_bytes", "node"),
    Index("events_by_suppression", "suppressed_by"),
)
pictures = Table("pictures", metadata, _of_event(primary_key=True), *_required(LargeBinary, "jpeg"))
reviews = Table(
    "reviews",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _of_event(index=True),
    *_required(Text, "verdict", "reviewer", "note"),
    *_required(Double, "time_s"),
    Column("earlier", JSON(none_as_null=True)),  # What an undo brings back.
    Column("undoes", BigInteger),
)
suppressions = Table(
    "suppressions",
    metadata,
    Column("event", Text, primary_key=True),
    *_required(Text, "camera", "kind", "reason", "reviewer"),
    *_required(JSON, "marks"),
    *_required(Double, "time_s"),
)
tracks = Table(
    "tracks",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    *_required(Text, "node", "camera", "clip"),
    *_required(Double, "origin_s", "first_t", "last_t", "written_s"),
    *_required(BigInteger, "first_frame", "last_frame", "width", "height", "bytes"),
    Column("parquet", LargeBinary),
    Index("tracks_by_age", "node", "written_s", "bytes"),
    Index("tracks_by_time", "camera", "origin_s", "last_t", "first_t"),
)
segments = Table(
    "segments",
    metadata,
    Column("node", Text, primary_key=True),
    Column("path", Text, primary_key=True),
    *_required(Text, "camera"),
    *_required(Double, "start_s", "end_s", "written_s"),
    *_required(BigInteger, "bytes"),
    Index("segments_by_age", "node", "written_s", "bytes"),
    Index("segments_by_camera", "camera", "start_s"),
)
videos = Table(
    "videos",  # The clips of a scan. One from a track file has no path.
    metadata,
    Column("id", _SERIAL, primary_key=True),
    *_required(Text, "camera", "clip"),
    *_required(Double, "origin_s", "start_s", "end_s"),
    Column("paths", JSON, nullable=False),
    Column("bytes", BigInteger),
    Column("fps", Double),
    Index("videos_by_camera", "camera", "start_s"),
)
coverage = Table(
    "coverage",
    metadata,
    Column("camera", Text, primary_key=True),
    Column("layer", Text, primary_key=True),
    Column("hour", BigInteger, primary_key=True, autoincrement=False),
    Column("node", Text, primary_key=True),
    *_required(LargeBinary, "seconds"),
    *_required(Double, "written_s"),
)
counts = Table(
    "counts",  # They outlast the tracks that they are of.
    metadata,
    Column("camera", Text, primary_key=True),
    Column("hour_s", BigInteger, primary_key=True, autoincrement=False),
    *_required(Text, "rules"),
    *_required(Double, "watched_s"),
    *_required(JSON, "rows"),
)
sightings = Table(
    "sightings",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    *_required(Text, "node", "camera", "clip", "track", "label", "direction"),
    *_required(Double, "origin_s", "start_s", "end_s", "written_s"),
    *_required(BigInteger, "bytes"),
    *_required(LargeBinary, "path"),
    Index("sightings_by_age", "node", "written_s", "bytes"),
    sqlite_autoincrement=True,  # An id is never used again, since indexes in memory go by it.
)
crops = Table(
    "crops",
    metadata,
    Column("sighting", BigInteger, ForeignKey("sightings.id", ondelete="CASCADE"), primary_key=True),
    Column("rank", Integer, primary_key=True),
    *_required(LargeBinary, "jpeg"),
)
descriptors = Table(
    "descriptors",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("sighting", BigInteger, ForeignKey("sightings.id", ondelete="CASCADE"), nullable=False, unique=True),
    *_required(Text, "recipe"),
    *_required(LargeBinary, "vector"),
    sqlite_autoincrement=True,
)
saved_searches = Table(
    "saved_searches",
    metadata,
    Column("name", Text, primary_key=True),
    *_required(Text, "user"),
    *_required(JSON, "query"),
    *_required(Double, "least_score", "time_s"),
)
audit = Table(
    "audit",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    *_required(Text, "user", "action"),
    *_required(JSON, "detail"),
    *_required(Double, "time_s"),
)
outbox = Table(
    "outbox",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    *_required(Text, "node", "route"),
    *_required(JSON, "message"),
    *_required(Double, "written_s"),
    Index("outbox_by_route", "node", "route", "id"),
)
users = Table("users", metadata, Column("name", Text, primary_key=True), *_required(Text, "role", "password_hash"))
logins = Table(
    "logins",
    metadata,
    Column("token_hash", Text, primary_key=True),
    Column("user", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    *_required(Double, "expires_s"),
)
switches = Table("switches", metadata, Column("name", Text, primary_key=True), *_required(JSON, "value"))
