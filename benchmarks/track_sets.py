"""Learn on a set's normal tracks and score its test tracks: the mean and the range of several seeds."""

import statistics
import tempfile
import warnings
from pathlib import Path

import common
import polars as pl

import oddsight

SETS = ("shanghaitech-boxes", "hr-shanghaitech", "hr-avenue")
RUNS = {
    **dict.fromkeys(("density", "speed", "z-score"), (SETS, {"default": {}})),
    "dcmu": (("shanghaitech-boxes",), {"default": {}}),
    "tsgad": (
        ("hr-shanghaitech", "hr-avenue"),
        {
            "both": {},
            "pose": {"branch": "pose"},
            "trajectory": {"branch": "trajectory"},
            "pose, API": {"branch": "pose", "pose_score": "api"},
            "both, API": {"pose_score": "api"},
        },
    ),
}


def scored(folder, model, settings, causal, scratch):
    """The scan of a set's test tracks, and its frame metrics."""
    scan = oddsight.scan(folder / "test.parquet", model=model, settings=settings, causal=causal)
    scan.frames.write_parquet(scratch / "frames.parquet")
    return scan, oddsight.evaluate(scratch / "frames.parquet", folder / "labels.parquet")


def halves(folder, scratch):
    """Frame AUC of the last scan on the clips for development, which are at even positions, and on the others."""
    labels = pl.read_parquet(folder / "labels.parquet")
    for first in (0, 1):
        clips = sorted(labels["clip"].unique())[first::2]
        labels.filter(pl.col("clip").is_in(clips)).write_parquet(scratch / "half.parquet")
        yield oddsight.evaluate(scratch / "frames.parquet", scratch / "half.parquet")["auc_roc"]


def figures(folder, model, settings, scratch):
    """AUC-ROC, AUC-PR, EER, AUC-ROC of each half, causal AUC-ROC, and AUC-ROC per person where people are labelled."""
    results = []
    for causal in (False, True):
        scan, metrics = scored(folder, model, settings, causal, scratch)
        results += [metrics[name] for name in (["auc_roc"] if causal else ["auc_roc", "auc_pr", "eer"])]
        if not causal:
            results += halves(folder, scratch)
            scan.tracks.drop("pose", strict=False).write_parquet(scratch / "tracks.parquet")
    if (people := folder / "person-labels.parquet").is_file():
        results.append(oddsight.evaluate(scratch / "tracks.parquet", people)["auc_roc"])
    return results


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--method", choices=RUNS, default="density")
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    warnings.filterwarnings("ignore", ".*were left out")
    names, variants = RUNS[options.method]
    common.row(
        "Set", "Variant", "AUC-ROC", "AUC-PR", "EER", "Development half", "Other half", "Causal AUC-ROC", "Per person"
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name in names:
            results = {variant: [] for variant in variants}
            for seed in range(options.seeds):
                learning = ["learn", options.data / name / "train.parquet", "--method", options.method, "--seed", seed]
                cost = common.oddsight_command(scratch, *learning, "-o", scratch / "model")
                for variant, settings in variants.items():
                    results[variant].append(figures(options.data / name, scratch / "model", settings, scratch))
            for variant, runs in results.items():
                cells = map(common.spread, zip(*runs, strict=True))
                common.row(name, variant, *cells)
                common.held(f"{options.method}, {name}, {variant}, AUC", statistics.mean(run[0] for run in runs))
            common.row(name, f"learn: {cost}")


if __name__ == "__main__":
    common.run(main)
