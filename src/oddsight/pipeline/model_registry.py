"""What is normal for one live camera: a model for each of the last few views that it has had."""

import hashlib
import logging
import shutil
import threading
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from oddsight.analysers.trajectory.density.online import OnlineModel, refit_gap_s
from oddsight.core.errors import InputError
from oddsight.core.frame import Size
from oddsight.detection.views import is_other_view
from oddsight.formats.atomic import remove_leftovers
from oddsight.formats.model_folder import read_model
from oddsight.pipeline.camera_notes import CameraNotes
from oddsight.pipeline.footage import KnownCameras
from oddsight.pipeline.models import StoredModel, load_model, save_model
from oddsight.pipeline.settings import PIPELINE
from oddsight.pipeline.views import View, matching_view

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _ViewModel:
    folder: Path
    view: View
    model: OnlineModel
    saved_watched_s: float = 0.0


class ModelRegistry:
    """A camera that is turned starts afresh. Turned back, or lit as before, it goes on with what it knew.

    The camera's analysis chooses the view, and another thread saves.
    """

    def __init__(self, state: Path, camera: str, executor: Executor | None = None) -> None:
        """The `executor` is for the models' refits."""
        self._camera, self._executor = camera, executor
        self.folder = state / "normal" / hashlib.sha256(camera.encode()).hexdigest()[:16]
        self._known: list[_ViewModel] = []
        """The current one is last. The list is replaced, never changed, so any thread may read it."""
        self._saving = threading.Lock()
        self.notes = CameraNotes(self.folder / "notes.json")
        remove_leftovers(self.folder, "*/")
        for path in sorted(self.folder.glob("[0-9]*/model.json"), key=lambda path: path.stat().st_mtime):
            try:
                self._known = [*self._known, self._loaded(path.parent)]
            except (InputError, IndexError, KeyError) as error:
                log.warning("Camera %s: %s. It learns that view again.", camera, error)

    def _loaded(self, folder: Path) -> _ViewModel:
        view, model = load_model(folder, {}).known.views[0], OnlineModel(self._camera, self._executor)
        model.restore(*read_model(folder))
        return _ViewModel(folder, view, model, model.watched_s)

    @property
    def progress(self) -> float:
        return self._known[-1].model.progress if self._known else 0.0

    def model(self, size: Size) -> OnlineModel:
        if not self._known or self._known[-1].view.size != size:
            self._switch_to(next((one for one in self._known[::-1] if one.view.size == size), None), size)
        return self._known[-1].model

    @property
    def view(self) -> View:
        return self._known[-1].view

    @property
    def view_name(self) -> str:
        """Of the present view."""
        return self._known[-1].folder.name

    def check_view(self, signature: np.ndarray) -> Literal["new", "known"] | None:
        """Take a signature of the background. If the camera has come to show another view, switch, and say which."""
        view = self.view
        if not is_other_view(signature, view.signatures):
            view.add(signature)
            return None
        match = matching_view((one.view for one in self._known), view.size, signature)
        self._switch_to(next((one for one in self._known if one.view is match), None), view.size)
        self._known[-1].view.add(signature)
        return "known" if match else "new"

    def _switch_to(self, chosen: _ViewModel | None, size: Size) -> None:
        if chosen is None:
            number = 1 + max((int(one.folder.name) for one in self._known), default=0)
            model = OnlineModel(self._camera, self._executor)
            chosen = _ViewModel(self.folder / str(number), View(self._camera, size), model)
        others = [one for one in self._known if one is not chosen]
        if len(others) < PIPELINE.most_views:
            self._known = [*others, chosen]
            return
        least = min(others, key=lambda one: (one.folder.name == self.notes.rules_view, one.model.watched_s))
        with self._saving:
            self._known = [*(one for one in others if one is not least), chosen]
            shutil.rmtree(least.folder, ignore_errors=True)

    @property
    def is_due_for_saving(self) -> bool:
        """About as often as the model refits."""
        if not self._known:
            return False
        current = self._known[-1]
        return abs(current.model.watched_s - current.saved_watched_s) >= refit_gap_s(current.saved_watched_s)

    def unlearn(self, tracks_by_clip: list[tuple[str, list[int]]]) -> None:
        for one in self._known:
            one.model.unlearn(tracks_by_clip)

    def save(self) -> None:
        """Whatever has changed. The current view is written last, which marks it as current for the next start."""
        with self._saving:
            known = self._known
            for one in known:
                watched_s = one.model.watched_s
                has_changed, one.saved_watched_s = watched_s != one.saved_watched_s, watched_s
                if one.view.signatures and watched_s and (has_changed or one is known[-1]):
                    view = replace(one.view, signatures=list(one.view.signatures))
                    save_model(StoredModel("density", one.model, KnownCameras([self._camera], [view])), one.folder)
