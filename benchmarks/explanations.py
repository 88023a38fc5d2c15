"""Hide the fifth of a clip that an explanation marks most, or that shape at a random place, and compare scores."""

import common
import numpy as np

from oddsight.analysers import crops
from oddsight.analysers.actions import activities, attribution, objects
from oddsight.analysers.actions.config import RecognitionConfig
from oddsight.analysers.actions.settings import ACTIVITIES
from oddsight.networks.recognisers import Encoders
from oddsight.workflows import clip_windows

_HIDDEN_SHARE, _EXAMPLES = 0.2, 10


def drops(probe, how, random):
    maps = probe.maps(how)
    marked = maps > np.quantile(maps, 1 - _HIDDEN_SHARE)
    moved = [np.roll(marked, random.integers(0, marked.shape[1:]), axis=(1, 2)) for _ in range(2)]
    scores = [probe.score(np.where(mask[..., None], np.uint8(120), probe.rgb)) for mask in (marked, *moved)]
    return probe.score(probe.rgb) - np.array([scores[0], np.mean(scores[1:])])


def main():
    data, random = common.parser(__doc__).parse_args().data, np.random.default_rng(0)
    recognition_config = RecognitionConfig(Encoders())
    common.row("Kind", "Map", "Fall in log-odds, marked area hidden", "Random area hidden", "Marked is larger in")
    for kind, folder in (("fight", "fights/test/fight"), ("fire", "fire/images/fire"), ("firearm", "firearms/firearm")):
        files, classifier, probes = sorted((data / folder).iterdir()), recognition_config.network_for(kind), []
        for path in files[:: len(files) // _EXAMPLES][:_EXAMPLES]:
            window = next(clip_windows.windows(path, lambda _: [(0, ACTIVITIES.span_s)], None))
            box = activities.busiest_regions(window, crops.agitation(window))[0]
            if kind == "firearm":
                cells = classifier.cells(window[0], crops.whole(window[0].frame.size), objects.CLOSE_PX)
                box = objects.best_predictions(cells, (kind,), window[0], None)[0].box
            probes.append((window, box))
        probe = attribution.probe
        for how in ("activation", "saliency"):
            found = np.array([drops(probe(classifier, kind, *where), how, random) for where in probes])
            common.row(kind, how, *found.mean(axis=0).tolist(), f"{(found[:, 0] > found[:, 1]).sum()} of {len(found)}")


if __name__ == "__main__":
    main()
