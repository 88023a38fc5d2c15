"""What playback and undo need."""

import math
import time
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
_SPANS = {
    "footage": "SELECT node, camera, start_s, end_s FROM segments",
    # Only the stretches' rows are read, so all of one counts in which anyone was tracked.
    "activity": "SELECT node, camera, origin_s + first_t, origin_s + last_t FROM tracks WHERE bytes > 0",
}


def upgrade() -> None:
    op.add_column("reviews", sa.Column("earlier", sa.JSON(none_as_null=True)))
    op.add_column("reviews", sa.Column("undoes", sa.BigInteger()))
    op.create_index("tracks_by_time", "tracks", ["camera", "origin_s", "last_t", "first_t"])
    op.create_table(
        "videos",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("camera", sa.Text(), nullable=False),
        sa.Column("clip", sa.Text(), nullable=False),
        sa.Column("origin_s", sa.Double(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("paths", sa.JSON(), nullable=False),
        sa.Column("bytes", sa.BigInteger()),
        sa.Column("fps", sa.Double()),
    )
    op.create_index("videos_by_camera", "videos", ["camera", "start_s"])
    coverage = op.create_table(
        "coverage",
        sa.Column("camera", sa.Text(), primary_key=True),
        sa.Column("layer", sa.Text(), primary_key=True),
        sa.Column("hour", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("node", sa.Text(), primary_key=True),
        sa.Column("seconds", sa.LargeBinary(), nullable=False),
        sa.Column("written_s", sa.Double(), nullable=False),
    )
    for layer, query in _SPANS.items():
        masks: dict[tuple[str, str, int], int] = defaultdict(int)
        for node, camera, start_s, end_s in op.get_bind().execute(sa.text(query)):
            first, end = math.floor(start_s), math.ceil(end_s)
            for hour in range(first // 3600, (end - 1) // 3600 + 1):
                masks[node, camera, hour] |= (1 << min(end - 3600 * hour, 3600)) - (1 << max(first - 3600 * hour, 0))
        common = {"layer": layer, "written_s": time.time()}
        rows = [
            common | {"node": node, "camera": camera, "hour": hour, "seconds": mask.to_bytes(450, "little")}
            for (node, camera, hour), mask in masks.items()
        ]
        op.bulk_insert(coverage, rows)
