"""The accuracy figures that the slow tests guard: a fifth of the field test, PETS tracking, and HR-Avenue."""

import os
from functools import partial

import av
import common
import field
import track_sets
import video_accuracy

import oddsight

_LONGEST_CLIP_S = 60
held = partial(common.held, tolerance=0.01)


def duration_s(clip):
    with av.open(clip) as container:
        return container.duration / av.time_base


def every_fifth(clips):
    """A rule that knows nothing of the results. Long clips are left out for their cost, unless all are long."""
    short = [clip for clip in clips if duration_s(clip) <= _LONGEST_CLIP_S]
    return (short or clips)[::5]


def field_fifth(options, scratch):
    found, named, false = field.figures(options.data / "field", causal=False, choose=every_fifth)
    held("field, every fifth clip, AVX2, found", found)
    held("field, every fifth clip, AVX2, named", named)
    held("field, every fifth clip, AVX2, false events", false, is_error=True)


def pets(options, scratch):
    metrics = video_accuracy.tracking_metrics(options.data / "pets2009/s2l1.mp4", scratch)
    # Each processor rounds in its own way, which changes the key frames, and who is who behind the sign.
    held("pets2009/s2l1, AVX2, MOTA", metrics["mota"], tolerance=0.02)
    held("pets2009/s2l1, AVX2, IDF1", metrics["idf1"], tolerance=0.02)


def avenue(options, scratch):
    folder = options.data / "hr-avenue"
    model = oddsight.learn(folder / "train.parquet", scratch / "model")
    _, metrics = track_sets.scored(folder, model, settings={}, causal=False, scratch=scratch)
    held("density, hr-avenue, default, AUC", metrics["auc_roc"])


def main():
    # With bfloat16 the figures differ by more than the tolerance, so the networks are held to AVX2.
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    common.run_parts(common.parser(__doc__), field_fifth, pets, avenue)


if __name__ == "__main__":
    common.run(main)
