"""Tells by its contents whether a file is one that Oddsight writes."""

import json
import re
from contextlib import suppress
from pathlib import Path

import polars as pl

_HEAD_BYTES, _MOST_REPORT_BYTES = 4096, 200_000_000
_EVENT_KEYS = "id,camera,clip,start,end,time,kind,severity,score,tracks,zone,reason"
_REPORT = r"(?s)<!doctype html>\s+<html lang=\"en\">.{0,200}<title>Oddsight: "
_TRAJECTORIES = r"rank,camera,clip,track,(label,)?(time,)?start,end,points,"
_TRACKS = r"camera,clip,track,frame,t,"
_APPLICATION_ID = slice(68, 72)
"""In the header of a SQLite file."""
SCAN_STORE_ID = 0x4F646453
"""The SQLite `application_id` of a scan's store. A site's own store has none, and must never be replaced."""

# Each pattern matches the start of a text file, or the column names of a Parquet file joined by commas.
RESULT_FILES = {
    "scan": {
        "report.html": _REPORT,
        "events.csv": rf"{_EVENT_KEYS}(,lat,lon)?\n",
        "events.jsonl": r'\Z|\{"id": "\w+", "camera": ',
        "events.geojson": r'\{"type": "FeatureCollection", "features": \[(\]\}|\{"type": "Feature", "geometry": )',
        "context.csv": r"factor,value,kind,passers,anomalies,per_1000,low_per_1000,high_per_1000,percent_of_\w+\n",
        "frames.parquet": r"camera,clip,frame,t,score\n",
        "tracks.parquet": _TRACKS,
        "trajectories.parquet": _TRAJECTORIES,
        "trajectories.csv": _TRAJECTORIES,
        "store.db": "SQLite format 3",
    },
    "flows": {
        "report.html": _REPORT,
        "routes.parquet": r"camera,clip,track,route\n",
        "route-summary.csv": r"camera,route,tracks,percent,median_duration_s,median_span\n",
        "unrouted.csv": r"camera,clip,track,start_s,duration_s,span,to_nearest_route\n",
        "heat.csv": r"camera,x,y,people,present_s,still_s,cell\n",
        "visits.csv": r"camera,zone,clip,track,(time,)?entered_s,dwell_s\n",
        "zones.csv": r"camera,zone,visits,visitors,median_dwell_s,longest_dwell_s,total_dwell_s,percent_of_tracks\n",
        "counts.csv": r"camera,name,period_start,in,out,visits,median_dwell_s\n",
        "lines.csv": r"camera,line,in,out\n",
        "origin-destination.csv": r"camera,origin,destination,tracks\n",
        "occupancy.csv": r"camera,zone,from_s,mean,most(,local_time)?\n",
    },
}
"""By the command that writes a folder, and the file's name in it."""

_SINGLE_FILES = {
    "tracks": rf"{_TRACKS}|\d+,[^,]+,(-?\d+\.\d\d,){{4}}[^,]+,[^,]+,[^,]+,-1\n",
    "forecasts": r"camera,clip,track,frame,t,mode,weight,step_s,",
    "classes": r"file,(start,end,)?label,(?!start,|end,)[^\n]+\n[^\n]+,\d[.e][\de-]+\n",
    "boxes": r"file,label,confidence,cx,cy,w,h\n",
    "matches": r"rank,camera,clip,track,start,end,time,label,score\n",
    "metrics": r"method,runs,auc_roc,",
    "a reliability plot": r'<svg xmlns="[^"]+" viewBox="0 0 600 250">\s+<style>svg \{ background: #fff \}',
}


def holds(path: Path, what: str) -> bool:
    """`what` is a key of `_SINGLE_FILES`."""
    if what == "tracks" and path.suffix.lower() == ".parquet":
        with suppress(OSError, pl.exceptions.PolarsError):
            return "oddsight" in pl.read_parquet_metadata(path)
    return _begins_like(path, _SINGLE_FILES[what])


def result_files_by_contents(folder: Path) -> dict[str, str]:
    """The command that wrote each file, in a result folder that has no record of them."""
    if folder.name.endswith("-why") and not (folder / "report.html").exists():
        return _explanations(folder, folder.with_name(f"{folder.name.removesuffix('-why')}.csv"))
    report = folder / "report.html"
    if not _begins_like(report, _REPORT) or report.stat().st_size > _MOST_REPORT_BYTES:
        return {}
    found = {
        name: command
        for command, patterns in RESULT_FILES.items()
        for name, pattern in patterns.items()
        if _begins_like(folder / name, pattern)
    }
    if "events.csv" in found and not _has_same_events(folder):
        del found["events.csv"]
    if "store.db" in found and not is_scan_store(folder / "store.db"):
        del found["store.db"]
    page = report.read_text("utf-8", "replace")
    linked = re.findall(r'"(report-media/[\w-]+\.(?:jpg|mp4|png|svg))"', page)
    return found | dict.fromkeys(["report.html", *linked], "scan" if 'id="timelines"' in page else "flows")


def _has_same_events(folder: Path) -> bool:
    """events.csv is the file that people edit, and events.jsonl tells what it held."""
    with suppress(OSError, ValueError, KeyError, pl.exceptions.PolarsError):
        table = pl.read_csv((folder / "events.csv").read_bytes(), infer_schema=False)
        events = map(json.loads, (folder / "events.jsonl").read_bytes().splitlines())
        return table.select("id", "kind", "reason").rows() == [
            (one["id"], one["kind"], one["reason"]) for one in events
        ]
    return False


def is_scan_store(path: Path) -> bool:
    """Not if `watch` has since used its folder, which it shows by the folder of its models."""
    if not path.is_file() or path.with_name("normal").exists():
        return False
    with path.open("rb") as file:  # Through SQLite it would need room on the disk.
        return file.read(_HEAD_BYTES)[_APPLICATION_ID] == SCAN_STORE_ID.to_bytes(4)


def _explanations(folder: Path, table: Path) -> dict[str, str]:
    """They are named after the files in the table of `recognize` that lies beside their folder."""
    with suppress(OSError, pl.exceptions.PolarsError):
        if holds(table, "classes"):
            sources = map(Path, pl.read_csv(table.read_bytes(), infer_schema=False)["file"])
            parts = [[*source.parent.parts, source.stem] for source in sources]
            stems = {"_".join(some[first:]) for some in parts for first in range(len(some))}
            drawn = (file for file in folder.iterdir() if file.suffix in (".jpg", ".mp4") and file.stem in stems)
            return {file.name: "recognize" for file in drawn}
    return {}


def _begins_like(path: Path, pattern: str) -> bool:
    with suppress(OSError, pl.exceptions.PolarsError):
        if not path.is_file():
            return False
        if path.suffix.lower() == ".parquet":
            head = ",".join(pl.scan_parquet(path, glob=False).collect_schema()) + "\n"
        else:
            with path.open(encoding="utf-8", errors="replace") as file:
                head = file.read(_HEAD_BYTES)
        return re.match(pattern, head) is not None
    return False
