"""Routes, by bottom-up clustering of a sample of the paths. Every path then joins the route nearest to it, or none."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from oddsight.insight.route_distance import Paths, route_distances

MOST_ROUTES = 50
_MOST_CLUSTERED, _MOST_NODES, _EXEMPLARS = 2000, 40, 8
_MOST_AUTOMATIC_ROUTES, _LEAST_SHARE = 16, 0.015
_LEAST_SILHOUETTE, _CLEAR_SILHOUETTE = 0.25, 0.7
_PATHS_AT_ONCE = 20_000
_LEAVES_SHOWN = 48


@dataclass(frozen=True)
class Routes:
    route: np.ndarray
    """For each path, from 1 for the busiest route; 0 if it fits none."""
    distance: np.ndarray
    """For each path, to the nearest route."""
    typical: list[int]
    """For each route, the path in the middle of it."""
    links: list[tuple[list[float], list[float], int]]
    """The top of the dendrogram: each link's x and y, and its route, or 0."""
    clustered: int


def find_routes(paths: Paths, count: int | None, least_spread: float) -> Routes:
    """Paths that are within `least_spread` of each other are never told apart, unless `count` asks for it."""
    sample = np.sort(np.random.default_rng(0).permutation(len(paths))[:_MOST_CLUSTERED])
    if len(sample) < 2:
        return Routes(np.ones(len(paths), int), np.zeros(len(paths)), sample.tolist(), [], len(sample))
    distances = route_distances(paths.taken(sample, _MOST_NODES))
    np.fill_diagonal(distances, 0)
    tree = hierarchy.linkage(squareform(distances, checks=False), "average")
    members = _best_cut(tree, distances, count, least_spread)
    spread = [distances[np.ix_(group, group)].mean(axis=1) for group in members]
    # A route is stood for by paths from its middle out to near its edge.
    ranked = [group[np.argsort(within, kind="stable")] for group, within in zip(members, spread, strict=True)]
    chosen = np.concatenate([group[(np.linspace(0, 0.7, _EXEMPLARS) * len(group)).astype(int)] for group in ranked])
    exemplars = paths.taken(sample[chosen], _MOST_NODES)
    apart = np.concatenate(
        [
            route_distances(paths.taken(which, _MOST_NODES), exemplars).reshape(len(which), -1, _EXEMPLARS).mean(axis=2)
            for which in np.array_split(np.arange(len(paths)), len(paths) // _PATHS_AT_ONCE + 1)
        ]
    )
    limits = np.array(
        [max(2.5 * np.median(apart[sample[group], index]), least_spread) for index, group in enumerate(members)]
    )
    fitting = np.where(apart <= limits, apart, np.inf)
    route = np.where(np.isfinite(fitting).any(axis=1), fitting.argmin(axis=1) + 1, 0)
    for index, group in enumerate(members):
        route[sample[group][np.isfinite(fitting[sample[group], index])]] = index + 1
    order = np.argsort(-np.bincount(route, minlength=len(members) + 1)[1:], kind="stable")
    route = np.r_[0, np.argsort(order) + 1][route]
    typical = [int(sample[ranked[index][0]]) for index in order]
    return Routes(route, apart.min(axis=1), typical, _links(tree, route[sample]), len(sample))


def _best_cut(tree: np.ndarray, distances: np.ndarray, count: int | None, least_spread: float) -> list[np.ndarray]:
    """The members of each route. A cluster too small to be a route holds strays."""
    total, cuts = len(distances), []
    fewest = max(_LEAST_SHARE * total / max((count or 0) / 10, 1), 2)
    for clusters in np.unique(np.geomspace(2, max(total // 2, min(total, 2 * (count or 1))), 150).astype(int)):
        labels = hierarchy.fcluster(tree, clusters, "maxclust")
        groups = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) >= fewest)]
        if count and len(groups) >= count > 1:
            return sorted(groups, key=len, reverse=True)[:count]
        if not count and 2 <= len(groups) <= _MOST_AUTOMATIC_ROUTES and tree[1 - clusters, 2] > least_spread:
            cuts.append((_silhouette(groups, distances), groups))
    if count:  # Too few paths for strays to be told from routes.
        labels = hierarchy.fcluster(tree, count, "maxclust")
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]
    clearest = max((silhouette for silhouette, _ in cuts), default=0)
    if clearest < _LEAST_SILHOUETTE:
        return [np.arange(total)]
    if clearest >= _CLEAR_SILHOUETTE:
        return max(cuts, key=lambda cut: cut[0])[1]
    # On an open floor routes shade into each other, and the clearest cut only parts one far corner from the rest.
    return max(cuts, key=lambda cut: cut[0] * (1 - max(map(len, cut[1])) / sum(map(len, cut[1]))))[1]


def _silhouette(groups: list[np.ndarray], distances: np.ndarray) -> float:
    """Rousseeuw's measure, in which a stray counts as 0."""
    belongs = np.zeros((len(distances), len(groups)), bool)
    for index, group in enumerate(groups):
        belongs[group, index] = True
    means = (distances @ belongs.astype(float) / (belongs.sum(axis=0) - belongs))[belongs.any(axis=1)]
    belongs = belongs[belongs.any(axis=1)]
    own, other = means[belongs], np.where(belongs, np.inf, means).min(axis=1)
    return float(((other - own) / np.maximum(np.maximum(own, other), 1e-12)).sum() / len(distances))


def _links(tree: np.ndarray, route: np.ndarray) -> list[tuple[list[float], list[float], int]]:
    tallies = list(np.eye(route.max() + 1)[route])
    for left, right in tree[:, :2].astype(int):
        tallies.append(tallies[left] + tallies[right])

    def leading(node: int) -> str:
        return str(tallies[node].argmax() if tallies[node].max() > 0.9 * tallies[node][1:].sum() else 0)

    drawn = hierarchy.dendrogram(tree, _LEAVES_SHOWN, "lastp", no_plot=True, link_color_func=leading)
    return list(zip(drawn["icoord"], drawn["dcoord"], map(int, drawn["color_list"]), strict=True))
