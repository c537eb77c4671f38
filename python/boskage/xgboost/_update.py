"""`process_type="update"`: edits the trees of a model, instead of adding any."""

from collections.abc import Mapping
from typing import Any

from boskage import _native
from boskage._compat.config import TrainingConfig
from boskage._compat.model import Model
from boskage._compat.rows import LabelledRows
from boskage._data.tables import to_table
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._translation import updaters

_NO_DEPTH_LIMIT = 2**31


def updated(model: Model, values: Mapping[str, Any], config: TrainingConfig, rows: LabelledRows) -> Model:
    """All the rounds of `model`, after each of the updaters."""
    for updater in updaters(values):
        if updater == "prune":
            max_depth = values["max_depth"] or _NO_DEPTH_LIMIT
            model = Model(_native.prune(model.native, config.params["min_split_gain"], max_depth))
        elif updater == "refresh" and values["refresh_leaf"]:
            model = _refreshed(model, config, rows)
    return Model(_native.round_to_f32(model.native))


def _refreshed(model: Model, config: TrainingConfig, rows: LabelledRows) -> Model:
    if config.has_custom_objective:
        raise XGBoostError("the updater refresh takes no custom objective")
    base_margins = config.base_margins(rows, model.intercepts)
    offset = None if base_margins is None else base_margins - model.intercepts
    booster = Model(config.model_spec.apply_to(model.native, needs_offset=offset is not None)).booster
    data = config.prepare_labels(rows).to_dataset(to_table(rows.features.values), offset)
    refitted = booster.refit(data, 0.0, n_jobs=config.params["n_jobs"], device=config.params["device"])
    return Model(config.model_spec.apply_to(refitted._native))
