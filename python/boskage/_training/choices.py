"""Chooses the unset parameters from the data, as the estimators do."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.dataset import Dataset
from boskage._model.booster import Booster
from boskage._training.checkpoint_files import SavedFile
from boskage._training.params import take_schedule
from boskage._training.progress import ProgressBar
from boskage._training.stepwise import ShardLocation


@dataclass
class PilotScore:
    """How well the pilot has predicted the rows that it held out. It is empty if there was no pilot."""

    cv_score: dict[str, float] | None = None
    out_of_fold: NDArray[np.float64] | None = None
    # The model to keep if a blend's search or training is cut short.
    blend_of_folds: Booster | None = None
    # The exception that has ended the search, which the fit must raise.
    interrupt: BaseException | None = None


def choose_params(
    params: dict[str, Any],
    data: Dataset,
    init_model: Booster | None,
    shard: ShardLocation | None,
    saved: SavedFile | None,
) -> tuple[dict[str, Any], PilotScore]:
    """`params`, which must have an objective, plus the others as chosen from every shard's rows."""
    without_functions = params | {"metric": None}
    take_schedule(without_functions)
    if callable(params["objective"]):
        without_functions["objective"] = "custom"
    native_model = None if init_model is None else init_model._native
    with closing(ProgressBar(is_enabled=shard is None and params.get("verbose", 1) > 0)) as bar:
        on_round = bar.update_pilot if bar.is_visible else None
        choices = _native.choose(without_functions, data._native, native_model, shard, saved, on_round)

    pilot = PilotScore(interrupt=choices["interrupt"])
    if choices["blend_of_folds"] is not None:
        pilot.blend_of_folds = Booster._wrap(choices["blend_of_folds"])
    if choices["cv_score"] is not None:
        pilot.cv_score = dict([choices["cv_score"]])
    if choices["out_of_fold"] is not None:
        values, width = choices["out_of_fold"]
        pilot.out_of_fold = values if width == 1 else values.reshape(-1, width)
    chosen = choices["params"]
    # The time that choosing took has been deducted from the limit.
    time_left = {"time_limit": chosen["time_limit"]} if "time_limit" in chosen else {}
    still_given = {name: value for name, value in params.items() if name != "effort"}
    return chosen | still_given | time_left, pilot


def refuse_in_blend(params: dict[str, Any], extra: str) -> None:
    """Fails if the `params` ask for a blend, which cannot be trained with an `extra`."""
    _native.refuse_in_blend({name: params.get(name) for name in ("effort", "members")}, extra)
