"""The colours of a crop: by name for its upper and lower half, and as histograms of its stripes."""

from functools import cache

import cv2
import numpy as np

from oddsight.retrieval.settings import SEARCH

COLOURS = ("black", "grey", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown")
_WIDTH, _HEIGHT, _STRIPES = 32, 72, 8
_LUMA_LEVELS, _CHROMA_LEVELS = (20, 70, 130, 190, 240), (100, 116, 128, 140, 165)
STRIPES_LENGTH = _STRIPES * len(_LUMA_LEVELS) * len(_CHROMA_LEVELS) ** 2
_HUES_DEG = {
    "red": (-18, 8),
    "orange": (20, 35),
    "yellow": (45, 68),
    "green": (82, 170),
    "blue": (190, 242),
    "purple": (258, 305),
    "pink": (322, 330),
}
"""Between these ranges a hue is shared."""
_PERSON_PARTS = ((0.2, 0.47), (0.55, 0.8))
"""The shares of the height at which a shirt and trousers begin and end."""
_UPRIGHT_ASPECT = 0.75


def _soft_bins(values: np.ndarray, centres: tuple[float, ...]) -> np.ndarray:
    return np.stack([np.interp(values, centres, row) for row in np.eye(len(centres))], axis=-1).astype(np.float32)


def _falloff(edge: float) -> np.ndarray:
    """For each column. The background lies at the sides."""
    return np.exp(-(np.linspace(-edge, edge, _WIDTH, dtype=np.float32) ** 2))


def _small(bgr: np.ndarray) -> np.ndarray:
    return cv2.resize(bgr, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)


def stripes(bgr: np.ndarray) -> np.ndarray:
    """A unit vector: the square roots of a joint histogram for each of some overlapping stripes, below the hair."""
    luma, red, blue = cv2.split(cv2.cvtColor(_small(bgr)[4:], cv2.COLOR_BGR2YCrCb))
    luma_bins, chroma_bins, weights = _tables()
    chroma = (chroma_bins[red][..., None] * chroma_bins[blue][..., None, :]).reshape(*luma.shape, -1)
    by_row = (luma_bins[luma] * _falloff(1.6)[:, None]).swapaxes(1, 2) @ chroma
    counts = weights @ by_row.reshape(len(luma), -1)
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True) / _STRIPES).ravel()


@cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each byte's share in each bin, and each row's in each stripe."""
    rows = np.arange(_HEIGHT - 4)
    middles = np.linspace(0, len(rows), _STRIPES + 2)[1:-1, None]
    weights = np.exp(-0.5 * ((rows - middles) * 2.2 * _STRIPES / len(rows)) ** 2).astype(np.float32)
    return _soft_bins(np.arange(256), _LUMA_LEVELS), _soft_bins(np.arange(256), _CHROMA_LEVELS), weights


def colour_shares(bgr: np.ndarray) -> np.ndarray:
    """Of each named colour, in the upper and the lower part. For what is not upright, both are of its middle."""
    named = _named(_small(bgr)) * _falloff(2.5)[:, None]
    parts = _PERSON_PARTS if bgr.shape[1] < _UPRIGHT_ASPECT * bgr.shape[0] else ((0.3, 0.8),) * 2
    totals = np.array([named[round(top * _HEIGHT) : round(bottom * _HEIGHT)].sum(axis=(0, 1)) for top, bottom in parts])
    return totals / totals.sum(axis=1, keepdims=True)


def _named(bgr: np.ndarray) -> np.ndarray:
    """Each pixel's share in each colour."""
    hue_deg, _, value = cv2.split(cv2.cvtColor(bgr.astype(np.float32) / 255, cv2.COLOR_BGR2HSV))
    chroma = value - bgr.min(axis=2) / 255
    vivid = np.interp(chroma / np.sqrt(value + 0.05), SEARCH.vivid_range, (0, 1))
    edges_deg = np.ravel(list(_HUES_DEG.values()))
    shares = {
        name: vivid * np.interp(hue_deg, edges_deg, np.repeat(row, 2), period=360)
        for name, row in zip(_HUES_DEG, np.eye(len(_HUES_DEG)), strict=True)
    }
    shares |= dict(zip(COLOURS, np.moveaxis(_soft_bins(value, SEARCH.grey_levels), -1, 0) * (1 - vivid), strict=False))
    # Brown is a dark orange, and pink a pale red.
    shares["brown"] = shares["orange"] * np.interp(value, (0.55, 0.8), (1, 0))
    pale = shares["red"] * np.interp((value - chroma) * value, (0.3, 0.5), (0, 1))
    shares["orange"], shares["red"] = shares["orange"] - shares["brown"], shares["red"] - pale
    shares["pink"] = shares["pink"] + pale
    return np.stack([shares[name] for name in COLOURS], axis=-1)


def main_colours(shares: np.ndarray) -> np.ndarray:
    """For each sighting, the index of its upper part's. Shadows and the background add to black, grey and white."""
    return (shares[:, 0] * np.where(np.arange(len(COLOURS)) < 3, 1, SEARCH.vivid_factor)).argmax(axis=1)
