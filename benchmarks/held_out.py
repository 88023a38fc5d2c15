"""Learn from three quarters of a set's normal clips. Count the alerts on the rest."""

from dataclasses import replace

import common
import polars as pl
from track_sets import SETS

from oddsight.analysers.trajectory.density.model import Density
from oddsight.api.options import reading_from
from oddsight.core.listener import Listener
from oddsight.pipeline import footage
from oddsight.workflows.scan import scan_recording


def split(path):
    """Each camera's last clips are held out: neighbouring clips are too much alike to stand for another day."""
    learned, held_out = [], []
    for spilled in footage.load([path], reading_from({}), Listener()).cameras.values():
        recordings = [one.open() for one in spilled]
        learned += recordings[: round(0.75 * len(recordings))]
        held_out += recordings[round(0.75 * len(recordings)) :]
    return learned, held_out


def alert_counts(model, recordings):
    days = sum(recording.duration_s for recording in recordings) / 86_400
    raised = {
        rate: sum(len(scan_recording(recording, [model], rate, False).events) for recording in recordings)
        for rate in (5, 100, 1000)
    }
    return round(days * 1440), "; ".join(f"{count} / {rate * days:.1f}" for rate, count in raised.items())


def halves_in_time(path):
    """Of a recording, the first 40 minutes and the rest."""
    whole = footage.load([path], reading_from({}), Listener()).spilled[0].open()
    for wanted in (lambda t: t < 2400, lambda t: t >= 2400):
        times_s = whole.clips[0].frame_times_s
        clip = replace(
            whole.clips[0], frame_times_s=times_s[wanted(times_s)], first_frame=int(wanted(times_s).argmax())
        )
        yield [replace(whole, clips=(clip,), tracks=whole.tracks.filter(wanted(pl.col("t"))))]


def main():
    options = common.parser(__doc__).parse_args()
    common.row("Set", "Held-out minutes", "Alerts raised / allowed at 5, 100 and 1,000 a day")
    for name in SETS:
        learned, held_out = split(options.data / name / "train.parquet")
        (model := Density()).learn(learned, Listener())
        common.row(name, *alert_counts(model, held_out))
    learned, held_out = halves_in_time(options.data / "grand-central")
    (model := Density()).learn(learned, Listener())
    common.row("grand-central", *alert_counts(model, held_out))


if __name__ == "__main__":
    main()
