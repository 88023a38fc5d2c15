"""Counts, all who were seen, saved searches, and the log of searches and exports."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def _serial() -> sa.Column:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True)


def _of_sighting(primary_key: bool) -> sa.Column:
    key = sa.ForeignKey("sightings.id", ondelete="CASCADE")
    return sa.Column("sighting", sa.BigInteger(), key, nullable=False, primary_key=primary_key, unique=not primary_key)


def _required(kind: type, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "counts",
        sa.Column("camera", sa.Text(), primary_key=True),
        sa.Column("hour_s", sa.BigInteger(), primary_key=True, autoincrement=False),
        *_required(sa.Text, "rules"),
        *_required(sa.Double, "watched_s"),
        *_required(sa.JSON, "rows"),
    )
    op.create_table(
        "sightings",
        _serial(),
        *_required(sa.Text, "node", "camera", "clip", "track", "label", "direction"),
        *_required(sa.Double, "origin_s", "start_s", "end_s", "written_s"),
        *_required(sa.BigInteger, "bytes"),
        *_required(sa.LargeBinary, "path"),
        sqlite_autoincrement=True,
    )
    op.create_index("sightings_by_age", "sightings", ["node", "written_s", "bytes"])
    op.create_table(
        "crops",
        _of_sighting(True),
        sa.Column("rank", sa.Integer(), primary_key=True),
        *_required(sa.LargeBinary, "jpeg"),
    )
    op.create_table(
        "descriptors",
        _serial(),
        _of_sighting(False),
        *_required(sa.Text, "recipe"),
        *_required(sa.LargeBinary, "vector"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "saved_searches",
        sa.Column("name", sa.Text(), primary_key=True),
        *_required(sa.Text, "user"),
        *_required(sa.JSON, "query"),
        *_required(sa.Double, "least_score", "time_s"),
    )
    op.create_table(
        "audit",
        _serial(),
        *_required(sa.Text, "user", "action"),
        *_required(sa.JSON, "detail"),
        *_required(sa.Double, "time_s"),
    )
