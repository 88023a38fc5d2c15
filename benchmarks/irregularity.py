"""`dcmu` on ShanghaiTech's boxes: scoring each object against scoring whole frames."""

import common
import held_out
import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from oddsight.analysers.trajectory.dcmu.model import Dcmu
from oddsight.api.options import reading_from
from oddsight.core.listener import Listener
from oddsight.formats.spill_store import LazyRecordings
from oddsight.pipeline import footage
from oddsight.workflows.scan import scan_recording


def precisions(anomalous, scores):
    """Where 1% and 5% of the normal rows are flagged."""
    return [float(anomalous[scores > np.quantile(scores[~anomalous], 1 - rate)].mean()) for rate in (0.01, 0.05)]


def main():
    folder = common.parser(__doc__).parse_args().data / "shanghaitech-boxes"
    dcmu = Dcmu({"effort": 0.3}, 0)
    dcmu.learn(held_out.split(folder / "train.parquet")[0], Listener())

    test = LazyRecordings(footage.load([folder / "test.parquet"], reading_from({}), Listener()).spilled)
    scans = (scan_recording(recording, [dcmu], 5, False).spilled for recording in test)
    rows = pl.concat(one.outline.for_users(one.tracks) for one in scans).collect()
    people = pl.read_parquet(folder / "person-labels.parquet").join(rows, on=["clip", "track", "frame"])
    whole = pl.col("score").mean().over("clip", "frame")
    frames = rows.group_by("clip", "frame").agg(worst=pl.col("score").max(), mean=pl.col("score").mean())
    frames = pl.read_parquet(folder / "labels.parquet").join(frames, on=["clip", "frame"], how="left").fill_null(0)
    common.row("Judging", "Score", "AUC-ROC", "Precision at 1% false", "At 5%")
    for judged, name, table, score in (
        ("people", "their own", people, pl.col("score")),
        ("people", "their frame's mean", people, whole),
        ("frames", "the worst object's", frames, pl.col("worst")),
        ("frames", "the mean", frames, pl.col("mean")),
    ):
        anomalous, scores = table["anomalous"].to_numpy(), table.select(score).to_series().to_numpy()
        common.row(judged, name, roc_auc_score(anomalous, scores), *precisions(anomalous, scores))


if __name__ == "__main__":
    main()
