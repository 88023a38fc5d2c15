"""Stored sightings, with their crops and their descriptors."""

import time
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from oddsight.retrieval.sightings import Sighting
from oddsight.store.database import Database
from oddsight.store.schema import crops, descriptors, sightings

_DESCRIPTOR_BYTES = 2500


def add_sightings(connection: sa.Connection, node: str, found: Iterable[Sighting]) -> None:
    for one in found:
        size_bytes = sum(map(len, one.crops)) + _DESCRIPTOR_BYTES * bool(one.crops) + 200
        row = {name: value for name, value in vars(one).items() if name != "crops"}
        insertion = sightings.insert().values(**row, node=node, bytes=size_bytes, written_s=time.time())
        key = connection.scalar(insertion.returning(sightings.c.id))
        for rank, jpeg in enumerate(one.crops):
            connection.execute(crops.insert().values(sighting=key, rank=rank, jpeg=jpeg))


def crops_of(database: Database, sighting: int) -> Sequence[bytes]:
    """The best first."""
    with database.reading() as connection:
        return connection.scalars(sa.select(crops.c.jpeg).filter_by(sighting=sighting).order_by(crops.c.rank)).all()


def undescribed(database: Database, recipe: str, after: int) -> Sequence[sa.Row]:
    """The id and the camera of those with a crop and with no descriptor of this recipe."""
    is_described = sa.exists().where(descriptors.c.sighting == sightings.c.id, descriptors.c.recipe == recipe)
    has_crop = sa.exists().where(crops.c.sighting == sightings.c.id)
    query = sa.select(*sightings.c["id", "camera"]).where(sightings.c.id > after, has_crop, ~is_described)
    with database.reading() as connection:
        return connection.execute(query.order_by(sightings.c.id)).all()


def put_descriptor(database: Database, sighting: int, recipe: str, vector: bytes) -> None:
    """Unless its crops have been deleted meanwhile."""
    with database.writing() as connection:
        connection.execute(descriptors.delete().filter_by(sighting=sighting))
        if connection.scalar(sa.select(crops.c.sighting).filter_by(sighting=sighting).with_for_update()):
            connection.execute(descriptors.insert().values(sighting=sighting, recipe=recipe, vector=vector))


def erase_crops(database: Database, camera: str) -> None:
    """With their descriptors. When and where the tracks went stays."""
    own = sa.select(sightings.c.id).filter_by(camera=camera)
    with database.writing() as connection:
        for table in (crops, descriptors):
            connection.execute(table.delete().where(table.c.sighting.in_(own)))
