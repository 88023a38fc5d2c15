"""Teach each method on the fights' training clips, and measure it on their test clips."""

import statistics
import tempfile
import time
from pathlib import Path

import common
import numpy as np

import oddsight
from oddsight.analysers.actions.taught.model import Taught
from oddsight.networks.recognisers import Encoders

_FINE_TUNED = "motion_features=false,crop=scene,augment=1"
RUNS = {
    "X-CLIP": ("xclip", ""),
    "CGRU": ("cgru", ""),
    "CGRU, fine-tuned": ("cgru", _FINE_TUNED),
    "CGRU, fine-tuned, masked": ("cgru", f"{_FINE_TUNED},input=masked"),
    "CGRU, fine-tuned, skeletons": ("cgru", f"{_FINE_TUNED},input=skeletons,background=false"),
    "ir-CSN, inflated": ("ircsn", ""),
    "TPN, inflated": ("tpn", ""),
}
_SHOWN = ("accuracy", "precision", "recall", "f1", "auc")


def decision_ms(folder):
    model, times_s = Taught(folder, {}, Encoders()), []
    rgb = np.zeros((model.settings.frames, model.settings.size_px, model.settings.size_px, 3), np.uint8)
    for _ in range(25):
        started_s = time.perf_counter()
        model.logits(rgb)
        times_s.append(time.perf_counter() - started_s)
    return f"{1000 * statistics.median(times_s):.0f} ms"


def main():
    arguments = common.parser(__doc__)
    arguments.add_argument("--only", nargs="*", choices=[*RUNS, "OWL-ViT"], default=[*RUNS, "OWL-ViT"])
    options = arguments.parse_args()
    train, test = options.data / "fights/train", options.data / "fights/test"
    common.row("Method", *_SHOWN, "teach", "one decision")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        for name in [name for name in RUNS if name in options.only]:
            method, settings = RUNS[name]
            teach = "teach", train, "-o", scratch / "model", "--method", method, "--set", settings
            cost = common.oddsight_command(scratch, *teach, keep=["tracks"])
            oddsight.recognize(test, scratch / "found.csv", model=scratch / "model")
            metrics = oddsight.evaluate(scratch / "found.csv", test)
            common.row(name, *(metrics[key] for key in _SHOWN), cost, decision_ms(scratch / "model"))
            common.held(f"taught, {name}, AUC", metrics["auc"])
        if "OWL-ViT" in options.only:
            common.row(
                "OWL-ViT, tuned on fire",
                oddsight.teach(options.data / "fire", scratch / "model", method="owlvit").metrics,
            )


if __name__ == "__main__":
    common.run(main)
