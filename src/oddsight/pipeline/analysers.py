"""The analysers that every camera runs, in `scan` and in `watch`. docs/architecture.md shows how to add one."""

from oddsight.analysers.actions.analyser import ActionAnalyser
from oddsight.analysers.base import Analyser
from oddsight.analysers.rules.engine import RuleEngine
from oddsight.analysers.scene.alerts import SceneAlerts
from oddsight.analysers.scene.analyser import SceneAnalyser
from oddsight.analysers.trajectory.analyser import TrajectoryAnalyser

ANALYSERS: list[type[Analyser]] = [
    TrajectoryAnalyser,
    RuleEngine,
    ActionAnalyser,
    SceneAnalyser,
    SceneAlerts,
]
