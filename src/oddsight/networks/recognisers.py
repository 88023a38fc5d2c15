"""The networks that recognition runs: X-CLIP on clips, OWL-ViT on pictures, and DINO for one of the inputs."""

import hashlib
from functools import lru_cache

import numpy as np

from oddsight.formats.atomic import cache_folder, staged_file
from oddsight.networks import catalogue, runtime


class Encoders:
    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self.clips = runtime.Pretrained(catalogue.CLIPS.name, "oddsight.networks.vision_language:xclip", device)
        self.objects = runtime.Pretrained(catalogue.OBJECTS.name, "oddsight.networks.vision_language:owlvit", device)
        self.attention = runtime.Pretrained(
            catalogue.ATTENTION.name, "oddsight.networks.convert_attention:dino", device
        )

    def release(self) -> None:
        for network in (self.clips, self.objects, self.attention):
            network.release()


@lru_cache(256)
def embedded(model: str, phrases: tuple[str, ...]) -> np.ndarray:
    """A row for each phrase. They are kept on disk, so that the text network and PyTorch load only for new ones."""
    key = hashlib.sha256(repr((runtime.fingerprint(model), phrases)).encode()).hexdigest()[:20]
    path = cache_folder("networks") / f"phrases-{key}.npy"
    if not path.is_file():
        from oddsight.networks import vision_language

        with staged_file(path) as staging:
            np.save(staging, vision_language.embedded(runtime.fetch(model), list(phrases)))
    return np.load(path)
