"""The verbs. The command line calls these same functions."""

from oddsight.api.calibrating import calibrate
from oddsight.api.comparing import compare
from oddsight.api.evaluating import evaluate
from oddsight.api.flowing import flows
from oddsight.api.forecasting import forecast
from oddsight.api.learning import learn
from oddsight.api.listing import models
from oddsight.api.live import user, watch, watching
from oddsight.api.recognizing import recognize
from oddsight.api.scanning import Scan, scan
from oddsight.api.teaching import teach
from oddsight.api.tracking import track
from oddsight.core.errors import InputError
from oddsight.normality.plugin import Method
