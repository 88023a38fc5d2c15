"""The networks that recognition runs: X-CLIP on clips, OWL-ViT and SigLIP on pictures, and DINO for one input."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from oddsight.formats.cache import CacheEntry
from oddsight.networks import catalogue, hub, runtime
lazy from oddsight.networks import convert_siglip, vision_language


class Encoders:
    def __init__(self, device: str = "cpu") -> None:
        self.device = device
        self.clips = runtime.Pretrained(catalogue.CLIPS.name, "oddsight.networks.vision_language:xclip", device)
        self.objects = runtime.Pretrained(catalogue.OBJECTS.name, "oddsight.networks.vision_language:owlvit", device)
        self.pictures, self.crops, self.texts = (
            runtime.Pretrained(catalogue.PICTURES.name, f"oddsight.networks.convert_siglip:{recipe}", device)
            for recipe in ("siglip", "siglip_crops", "siglip_texts")
        )
        self.attention = runtime.Pretrained(
            catalogue.ATTENTION.name, "oddsight.networks.convert_attention:dino", device
        )

    def convert_for_search(self) -> None:
        """Converting takes the processor for a minute, which cameras that are being watched cannot spare."""
        if self.device == "cpu":
            self.crops.converted()
            self.texts.converted()


@lru_cache(256)
def embedded(model: str, phrases: tuple[str, ...]) -> np.ndarray:
    """A text embedding for each phrase. They are cached on disk, so that PyTorch loads only for new phrases."""

    def embed(folder: Path) -> None:
        family = convert_siglip if model == catalogue.PICTURES.name else vision_language
        np.save(folder / "phrases.npy", family.embedded(hub.fetch(model), list(phrases)))

    return np.load(CacheEntry("networks", repr((runtime.fingerprint(model), phrases))).get(embed) / "phrases.npy")
