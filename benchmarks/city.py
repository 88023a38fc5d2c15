"""Slow behaviour among real tracks: F1 and naming on the stand-in, and the time of the whole commands."""

import tempfile
from pathlib import Path

import city_stand_in
import common
import numpy as np
import polars as pl

import oddsight

_CASES = {"100 to 400": (400, 100, True), "1%": (3960, 40, True), "100 to 400, unsifted normals": (400, 100, False)}


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--methods", nargs="+", default=["track-vae", "density"])
    options = arguments.parse_args()
    tracks = city_stand_in.real_tracks(options.data)
    common.row("Method", "Anomalies", "F1", "Precision", "Recall", "AUC-ROC", "Type right", "Learn", "Scan")
    with tempfile.TemporaryDirectory() as folder:
        train, test, labels, model, result = (
            Path(folder, name) for name in ("a.parquet", "b.parquet", "l.parquet", "m", "r")
        )
        for method in options.methods:
            for name, (normal, anomalous, plain) in _CASES.items():
                runs = []
                for seed in range(3):
                    for table, path in zip(
                        city_stand_in.stand_in(tracks, normal, anomalous, seed, plain),
                        (train, test, labels),
                        strict=True,
                    ):
                        table.write_parquet(path)
                    if method == "density":  # It takes what it learns for normal, and many in this hall do linger.
                        learned = pl.read_parquet(train)
                        learned.filter(
                            pl.col("track").is_in(city_stand_in.plain_walks(learned).tolist())
                        ).write_parquet(train)
                    costs = [
                        common.oddsight_command(
                            folder, "learn", train, "-o", model, "--method", method, "--seed", seed
                        ),
                        common.oddsight_command(folder, "scan", test, "-o", result, "--model", model),
                    ]
                    metrics = oddsight.evaluate(result, labels)
                    runs.append(
                        [metrics.get(key, np.nan) for key in ("f1", "precision", "recall", "auc_roc", "kind_accuracy")]
                    )
                common.row(method, name, *map(common.spread, zip(*runs, strict=True)), *costs)
                common.held(f"{method}, {name}, F1", float(np.mean([run[0] for run in runs])))


if __name__ == "__main__":
    common.run(main)
