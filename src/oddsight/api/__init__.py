"""The public functions. The command line calls these too."""

from oddsight.analysers.trajectory.plugin import Method
from oddsight.api.calibration import calibrate
from oddsight.api.comparison import compare
from oddsight.api.conversion import convert
from oddsight.api.evaluation import evaluate
from oddsight.api.flow_report import flows
from oddsight.api.forecasting import forecast
from oddsight.api.learning import learn
from oddsight.api.live import user, watch, watching
from oddsight.api.model_list import models
from oddsight.api.recognition import recognize
from oddsight.api.reviewing import export, review, reviewing
from oddsight.api.scanning import Scan, scan
from oddsight.api.searching import search
from oddsight.api.teaching import teach
from oddsight.api.tracking import track
from oddsight.core.errors import InputError
