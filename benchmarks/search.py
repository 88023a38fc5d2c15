"""`search` on the crops of Market-1501, its speed on a million tracks, and line counts on PETS."""

import base64
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path

import common
import cv2
import numpy as np
import polars as pl
import review

import oddsight
from oddsight.archive.searching import Query, Searcher
from oddsight.archive.site_source import SiteSource
from oddsight.formats.pictures import encoded
from oddsight.formats.site_file import read_site
from oddsight.networks.recognisers import Encoders
from oddsight.retrieval.sightings import PATH_POINTS, Sighting, crop_of
from oddsight.store import schema
from oddsight.store.coverage import mark
from oddsight.store.rows import LOCAL_NODE
from oddsight.store.sightings import add_sightings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from archives import START_S

_TOPS = ("black", "white", "gray", "red", "blue", "green", "purple", "yellow")


def jittered(bgr, random):
    """As a tracker's box lies around someone in another frame."""
    height, width = bgr.shape[:2]
    box = np.array([0, 0, width, height]) + random.normal(0, 0.03, 4) * np.tile([width, height], 2)
    return encoded(crop_of(bgr, box))


def people(options, scratch):
    """Each crop is a track of its own, with two more that are cut a little otherwise. They are days apart."""
    labels, random = pl.read_csv(options.data / "people/labels.csv"), np.random.default_rng(0)
    path, state = review.new_site(scratch)
    sightings = []
    for index, (file, camera) in enumerate(labels.select("file", "camera").rows()):
        bgr, start_s = cv2.imread(options.data / "people" / file), START_S + 86_400 * index
        crops = [encoded(bgr), jittered(bgr, random), jittered(bgr, random)]
        sightings.append(
            Sighting(
                str(camera), "a", str(index), "person", "left", 0, start_s, start_s + 5, bytes(2 * PATH_POINTS), crops
            )
        )
    with closing(state.database):
        with state.database.writing() as connection:
            add_sightings(connection, LOCAL_NODE, sightings)
        site = read_site(path)
        searcher = Searcher(SiteSource(lambda: site, state), Encoders())
        searcher.describer.describe([bgr])
        started_s = time.perf_counter()
        searcher.describe_new(lambda *_: None)
        common.row("Tracks indexed in a second", len(labels) / (time.perf_counter() - started_s))

        def ranked(query):
            return labels[[int(one["track"]) for one in searcher.search(query, len(labels))[0]]]

        shares = [(ranked(Query(text=f"a person in a {top} top"))["top"][:10] == top).sum() / 10 for top in _TOPS]
        common.row(*(f"{top} {share}" for top, share in zip(_TOPS, shares, strict=True)))
        common.held("search, precision at 10 for the colour of a top", statistics.mean(shares))
        common.row(
            "Precision at 10 for a backpack", ranked(Query(text="a person with a backpack"))["backpack"][:10].mean()
        )
        listed = {int(one["track"]): one for one in searcher.search(Query(), len(labels))[0]}
        named = labels.with_row_index().drop_nulls("top").select("index", pl.col("top").replace("gray", "grey")).rows()
        common.row(
            "Share of tops whose main colour is right",
            statistics.mean(listed[at]["colour"] == top for at, top in named),
        )
        hits = np.array([
            ranked(Query(like=listed[index]["id"])).filter(pl.col("camera") != camera)["person"][:10] == person
            for index, (person, camera) in enumerate(labels.select("person", "camera").rows())
        ])  # fmt: skip
        common.held("search, the same person first", hits[:, 0].mean())
        common.held("search, the same person in the top 10", hits.any(axis=1).mean())


def million(options, scratch):
    """Random vectors at 16 cameras, through the app's API."""
    path, state = review.new_site(scratch)
    site, random, count, batch = read_site(path), np.random.default_rng(0), 1_000_000, 20_000
    describer = Searcher(SiteSource(lambda: site, state), Encoders()).describer
    with closing(state.database), state.database.writing() as connection:
        for camera in range(16):
            mark(connection, LOCAL_NODE, str(camera), "activity", [(START_S, START_S + 1)])
        same = {
            "node": LOCAL_NODE,
            "clip": "a",
            "track": "1",
            "label": "person",
            "direction": "left",
            "origin_s": 0,
            "written_s": 0,
            "bytes": 1,
        }
        for first in range(1, count, batch):
            ids = range(first, first + batch)
            rows = [
                same
                | {
                    "id": at,
                    "camera": str(at % 16),
                    "start_s": START_S + 2.5 * at,
                    "end_s": START_S + 2.5 * at + 9,
                    "path": random.bytes(2 * PATH_POINTS),
                }
                for at in ids
            ]
            connection.execute(schema.sightings.insert(), rows)
            vectors = [
                {"sighting": at, "recipe": describer.recipe, "vector": random.bytes(describer.layout.itemsize)}
                for at in ids
            ]
            connection.execute(schema.descriptors.insert(), vectors)
    picture = base64.b64encode(next((options.data / "people/crops").iterdir()).read_bytes()).decode()
    with review.served(path) as (client, _, server):

        def asked_s(**form):
            return client.post("/api/search", json=form).raise_for_status().elapsed.total_seconds()

        common.row("The first search, which loads the index", asked_s(text="a person in a red top"))
        for name, form_of in {
            "by time": lambda at: {"since_s": at},
            "new words": lambda at: {"text": f"a person in a red top with {at} bags"},
            "new words, in an area": lambda at: {"text": f"{at} white vans", "camera": "3", "area": [0, 0, 0.2, 0.2]},
            "a track": lambda at: {"like": 1000 * at + 1},
            "a picture": lambda at: {"picture": picture},
        }.items():
            common.row(name, f"{1000 * statistics.median(asked_s(**form_of(at)) for at in range(7)):.0f} ms")
        common.row("The most memory", f"{common.resident_mb(server, ['VmHWM']):.0f} MB")


def lines(options, scratch):
    """Three upright lines across PETS, counted from the video and from the labelled boxes."""
    text = "".join(f"lines.x{x}.points = [[{x}, 0], [{x}, 576]]\n" for x in (256, 384, 512))
    (site := scratch / "site.toml").write_text(f"[cameras.pets]\n{text}")
    truth = common.every_row(options.data / "pets2009/s2l1.gt.txt", scratch)
    for name, source, more in (("labelled", truth, {"fps": 7}), ("tracked", options.data / "pets2009/s2l1.mp4", {})):
        counts = oddsight.flows(source, site=site, camera="pets", **more).tables["counts"].drop_nulls("in")
        common.row(
            name, *(f"{line}: {inward} / {outward}" for line, inward, outward in counts["name", "in", "out"].rows())
        )


if __name__ == "__main__":
    common.run(lambda: common.run_parts(common.parser(__doc__), people, million, lines))
