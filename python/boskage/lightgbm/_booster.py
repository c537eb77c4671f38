"""`Booster`: a model that trains one round at a time, predicts, and is saved in LightGBM's format."""

import copy
import os
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boskage import _native
from boskage._compat.config import TrainingConfig
from boskage._compat.errors import Unsupported, reraise_as
from boskage._compat.files import read_file
from boskage._compat.growing_model import GrowingModel, link_factor
from boskage._compat.model import Floats, Model, Output
from boskage._compat.rows import LabelledRows
from boskage._data.tables import to_table
from boskage._distributed.team import team
from boskage._model.booster import Path
from boskage.lightgbm._conversion import read_table
from boskage.lightgbm._dataset import BorrowingDataset, Dataset, check_is_dataset
from boskage.lightgbm._inspection import BoosterInspection
from boskage.lightgbm._leaves import leaf_numbering, with_leaf_output
from boskage.lightgbm._messages import LightGBMError, warn
from boskage.lightgbm._metadata import Metadata
from boskage.lightgbm._metrics import unknown_metrics
from boskage.lightgbm._model_file import from_text
from boskage.lightgbm._parameters import PARAMETERS, by_main_name, with_changes
from boskage.lightgbm._prediction import early_stop_options, shap_values, thread_count
from boskage.lightgbm._results import EvalResult
from boskage.lightgbm._text_file import read_prediction_file
from boskage.lightgbm._translation import find_intercepts, to_training_config, with_defaults

# From margins and their rows to gradients and hessians.
Objective = Callable[[Floats, Dataset], tuple[Any, Any]]
# From predictions and their rows to `(name, value, is_higher_better)`, or to a list of such tuples.
Metric = Callable[[Floats, Dataset], Any]
Metrics = Metric | Sequence[Metric] | None


class _TrainingSetup(NamedTuple):
    rows: LabelledRows
    # A value for every parameter.
    values: dict[str, Any]
    config: TrainingConfig


class Booster(BoosterInspection):
    """A model, loaded from `model_file` or `model_str`, or to be trained on `train_set`. `train` makes one.

    Attributes
    ----------
    best_iteration
        If it is above 0, the number of rounds that predict and are saved by default.
    best_score
        By set and metric, the values at that round, or else at the last.

    Examples
    --------
    >>> import boskage.lightgbm as lgb
    >>> train_set = lgb.Dataset([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> booster = lgb.Booster({"learning_rate": 0.5, "min_data_in_leaf": 1, "min_data_in_bin": 1}, train_set)
    >>> for _ in range(2):
    ...     found_no_split = booster.update()
    >>> booster.predict([[1], [9]]).tolist()
    [1.25, 8.75]
    >>> lgb.Booster(model_str=booster.model_to_string()).current_iteration()
    2
    """

    __module__ = "boskage.lightgbm"

    @reraise_as(LightGBMError)
    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: Path | None = None,
        model_str: str | None = None,
    ) -> None:
        if train_set is not None:
            self._start_from_dataset(check_is_dataset(train_set), params or {})
            return
        if model_file is not None:
            model_str = read_file(model_file).decode(errors="replace")
        if model_str is None:
            raise TypeError("a Booster needs train_set, model_file or model_str")
        self.model_from_string(model_str)
        if params:
            warn("params are ignored, since the model has its own; change those with reset_parameter")

    def _set_state(self, model: Model | None, params: dict[str, Any], metadata: Metadata) -> None:
        self._trees, self.params, self._metadata = GrowingModel(model), params, metadata
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self.train_set: Dataset | None = None
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        self._train_data_name = "training"
        # Once the training set has been evaluated, training keeps its metrics up to date.
        self._evaluates_train_set = False
        self._cached_setup: _TrainingSetup | None = None
        self._cached_prediction_values: tuple[Any, dict[str, Any]] | None = None

    def _start_from_dataset(self, data: Dataset, params: Mapping[str, Any]) -> None:
        params = data._prepare_for_training(params)
        columns = list(data._rows.features.categories)
        self._set_state(None, params, Metadata(data.get_feature_name(), data.pandas_categorical, columns))
        self.train_set = data
        self._warn_of_unknown(params)
        # As in LightGBM, bad parameters are reported now, and not in the first round.
        self._setup()

    def _continue_from(self, init_model: "Booster") -> None:
        """Starts from all the rounds of `init_model`, even any after its best."""
        if self._require_train_set()._rows.offset is not None:
            raise LightGBMError("init_model and init_score both say where training starts; keep one")
        self._trees.model = init_model._model
        self._metadata = self._metadata.for_continuing(init_model._metadata, init_model._model)

    @property
    @reraise_as(LightGBMError)
    def _model(self) -> Model:
        """Before the first round, a model that has no trees and, as in LightGBM, no intercept."""
        if self._trees.has_model:
            return self._trees.model
        rows, _, config = self._setup()
        return config.untrained_model(rows, [0.0] * config.outputs)

    @property
    def _trees_or_untrained(self) -> GrowingModel:
        return self._trees if self._trees.has_model else GrowingModel(self._model)

    def _aligned(self, rows: LabelledRows) -> LabelledRows:
        trained_on = self.train_set._rows.features if self.train_set else self._model
        return self._metadata.align(rows, trained_on.categorical)

    def current_iteration(self) -> int:
        """Returns the number of rounds."""
        return self._trees.rounds

    def num_model_per_iteration(self) -> int:
        """Returns the number of trees in a round."""
        return len(self._trees_or_untrained.intercepts)

    def num_trees(self) -> int:
        """Returns the number of trees."""
        return self.current_iteration() * self.num_model_per_iteration()

    # Training

    def _require_train_set(self) -> Dataset:
        if self.train_set is None:
            raise LightGBMError("the booster has no training set; pass keep_training_booster=True to train")
        return self.train_set

    def _setup(self) -> _TrainingSetup:
        rows = self._aligned(self._require_train_set()._rows)
        if self._cached_setup is None or self._cached_setup.rows is not rows:
            values = with_defaults(self.params)
            config = to_training_config(values, rows, self._metadata.feature_names)
            self._cached_setup = _TrainingSetup(rows, values, config)
        return self._cached_setup

    def _warn_of_unknown(self, params: Mapping[str, Any]) -> None:
        unknown = [name for name in params if name not in PARAMETERS]
        if unknown and with_defaults(self.params)["verbosity"] >= 0:
            warn(f"these are not parameters of LightGBM, and are ignored: {', '.join(unknown)}")
        # This warns at any verbosity, because early stopping would follow another metric than was meant.
        if metrics := unknown_metrics(by_main_name(params).get("metric")):
            warn(f"these are not metrics of LightGBM, and are ignored: {', '.join(metrics)}")

    @reraise_as(LightGBMError)
    def reset_parameter(self, params: Mapping[str, Any]) -> "Booster":
        """Changes parameters for the rounds to come."""
        self.params, self._cached_setup = with_changes(self.params, params), None
        self._warn_of_unknown(params)
        return self

    def update(self, train_set: Dataset | None = None, fobj: Objective | None = None) -> bool:
        """Adds a round. Returns `True` if none of its trees found a split.

        `fobj(margins, train_set)` is a custom objective, which must apply any weights itself.
        """
        if train_set is not None:
            self.train_set = check_is_dataset(train_set)
        self._add_round(fobj)
        rounds = self._trees.rounds
        return not self._trees.select(range(rounds - 1, rounds)).used_columns

    @reraise_as(LightGBMError)
    def _add_round(self, fobj: Objective | None) -> None:
        rows, values, config = self._setup()
        if fobj is None and config.has_custom_objective:
            raise LightGBMError("the objective is custom, so each round needs fobj")
        if fobj is not None and not config.has_custom_objective:
            # The metrics stay, even if they were only the defaults of the old objective.
            metrics = [metric.name.partition("@")[0] for metric in config.metrics]
            rows, values, config = self.reset_parameter({"objective": "custom", "metric": metrics})._setup()

        eval_sets = {self._train_data_name: rows} if self._evaluates_train_set else {}
        for name, data in zip(self.name_valid_sets, self.valid_sets, strict=True):
            eval_sets[name] = self._aligned(data._rows)
        self._trees.set_eval_sets(eval_sets)
        objective = partial(_call_objective, fobj, self._require_train_set()) if fobj else None
        self._trees.add_round(config, rows, partial(find_intercepts, values, config, rows), objective)
        self._metadata.num_rows = self._metadata.num_rows or sum(team().gather(len(rows)))
        if rows.offset is not None:
            self._clear_unsplit_round()

    def _clear_unsplit_round(self) -> None:
        """In LightGBM a round without a split adds nothing. Only an `init_score` leaves it much to add."""
        last = self._trees.rounds - 1
        if not self._trees.select(range(last, last + 1)).used_columns:
            model = self._model
            native = model.native
            for output in range(model.outputs):
                native = _native.set_node_value(native, last * model.outputs + output, 0, 0.0)
            self._trees.model = Model(native)

    def rollback_one_iter(self) -> "Booster":
        """Drops the last round."""
        model = self._model
        self._trees = GrowingModel(model.select(range(model.rounds - 1)) if model.rounds > 1 else None)
        return self

    def free_dataset(self) -> "Booster":
        """Drops its datasets, and frees the threads and memory of training."""
        self._trees = GrowingModel(self._model)
        self.train_set, self._cached_setup = None, None
        self.valid_sets, self.name_valid_sets = [], []
        return self

    set_network = Unsupported("use lightgbm.dask, boskage.dask or boskage.spark")

    def free_network(self) -> "Booster":
        """Does nothing, since a booster holds no connections."""
        return self

    # Evaluation

    def set_train_data_name(self, name: str) -> "Booster":
        """Sets the name that results give the training set."""
        self._train_data_name = name
        return self

    def add_valid(self, data: Dataset, name: str) -> "Booster":
        """Adds a validation set for `eval_valid`."""
        self.valid_sets.append(check_is_dataset(data).construct())
        self.name_valid_sets.append(name)
        return self

    @reraise_as(LightGBMError)
    def eval(self, data: Dataset, name: str, feval: Metrics = None) -> list[EvalResult]:
        """Returns each metric on `data`, and then those of `feval`."""
        config, rows = self._setup().config, self._aligned(check_is_dataset(data)._rows)
        trees = self._trees_or_untrained
        values = zip(config.metrics, trees.evaluate(config, rows), strict=True)
        results = [EvalResult(name, metric.name, value, metric.higher_is_better) for metric, value in values]
        for function in [feval] if callable(feval) else feval or ():
            returned = function(trees.scores(config, rows, "value"), data)
            tuples = returned if isinstance(returned, list) else [returned]
            results += [
                EvalResult(name, metric, team().mean(value, len(rows)), *rest)
                for metric, value, *rest in tuples
            ]
        return results

    def eval_train(self, feval: Metrics = None) -> list[EvalResult]:
        """Like `eval`, on the training set."""
        self._evaluates_train_set = True
        return self.eval(self._require_train_set(), self._train_data_name, feval)

    def eval_valid(self, feval: Metrics = None) -> list[EvalResult]:
        """Like `eval`, on each validation set."""
        sets = zip(self.valid_sets, self.name_valid_sets, strict=True)
        return [result for data, name in sets for result in self.eval(data, name, feval)]

    # Prediction

    @reraise_as(LightGBMError)
    def predict(
        self,
        data: Any,
        start_iteration: int = 0,
        num_iteration: int | None = None,
        raw_score: bool = False,
        pred_leaf: bool = False,
        pred_contrib: bool = False,
        data_has_header: bool = False,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Predicts with `num_iteration` rounds: by default those up to the best, and all if it is 0 or less.

        `data` is a table, or the path of a text file. Columns are matched by position.
        `pred_contrib` gives each class's SHAP values and bias in turn.
        """
        if isinstance(data, Dataset):
            raise TypeError("predict takes the table itself, and not a Dataset")
        if pred_leaf and pred_contrib:
            raise ValueError("pred_leaf and pred_contrib ask for different predictions; keep one")
        PARAMETERS.reject_unsupported(by_main_name(kwargs))
        n_jobs, values = thread_count(self.params, kwargs), self._prediction_values(kwargs)
        if isinstance(data, str | os.PathLike):
            features = read_prediction_file(data, values, self.num_feature(), has_header=data_has_header)
        else:
            features = read_table(data, n_jobs)
        if validate_features:
            self._metadata.check_feature_names(features)
        if values["predict_disable_shape_check"]:
            features = features.with_width(self.num_feature())
        features = self._aligned(LabelledRows(features)).features
        if pred_contrib:
            sparse_format = "csc" if getattr(data, "format", None) == "csc" else "csr"
            return shap_values(self._select(start_iteration, num_iteration), features, sparse_format, n_jobs)
        if pred_leaf:
            model = self._select(start_iteration, num_iteration)
            return model.leaf_indices(features.values, leaf_numbering, n_jobs)

        trees = self._trees_or_untrained
        output: Output = "margin" if raw_score else "value"
        rounds, intercepts = self._rounds_and_intercepts(start_iteration, num_iteration)
        early_stop, is_forest = early_stop_options(values), values["boosting"] == "rf"
        if not early_stop and (raw_score or (values["sigmoid"] == 1 and not is_forest)):
            return trees.predict(features, output, rounds, intercepts=intercepts, n_jobs=n_jobs)
        model = trees.select(rounds, intercepts)
        # As in LightGBM, the raw score of a forest is the sum of its trees.
        factor = (
            1 if raw_score else link_factor(model.link, values["sigmoid"], len(rounds) if is_forest else 1)
        )
        if early_stop:
            early_stop["early_stop_margin"] *= factor
        return model.rescaled(factor).predict(features.values, output, None, n_jobs=n_jobs, **early_stop)

    def _prediction_values(self, kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """A value for every parameter. Parsing them all would take longer than predicting a few rows."""
        # The options of a prediction are those of the call, whatever training was given.
        params = {name: value for name, value in self.params.items() if not name.startswith("pred")} | dict(
            kwargs
        )
        key = [(name, value) for name, value in params.items() if isinstance(value, str | int | float)]
        if self._cached_prediction_values is None or self._cached_prediction_values[0] != key:
            self._cached_prediction_values = key, with_defaults(params)
        return self._cached_prediction_values[1]

    def _rounds_and_intercepts(self, start: int, count: int | None) -> tuple[range, list[float]]:
        """LightGBM folds the intercepts into the first round, so a later `start` leaves them out."""
        start, intercepts = max(start, 0), self._trees_or_untrained.intercepts
        if count is None:
            count = self.best_iteration if start == 0 else 0
        end = start + count if count > 0 else None
        return range(self._trees.rounds)[start:end], intercepts if start == 0 else [0.0] * len(intercepts)

    def _select(self, start_iteration: int, num_iteration: int | None) -> Model:
        return self._trees_or_untrained.select(*self._rounds_and_intercepts(start_iteration, num_iteration))

    # Editing

    @reraise_as(LightGBMError)
    def refit(
        self,
        data: Any,
        label: Any,
        decay_rate: float = 0.9,
        reference: Dataset | None = None,
        weight: Any = None,
        group: Any = None,
        init_score: Any = None,
        feature_name: Any = "auto",
        categorical_feature: Any = "auto",
        dataset_params: Mapping[str, Any] | None = None,
        free_raw_data: bool = True,
        validate_features: bool = False,
        **kwargs: Any,
    ) -> "Booster":
        """Returns a booster with the same splits, whose leaves are refitted to new rows.

        Each leaf becomes `decay_rate * old + (1 - decay_rate) * new`. `dataset_params` override the booster's
        parameters, such as its penalties.
        """
        new_data = BorrowingDataset(data, label, weight=weight, group=group, init_score=init_score)
        rows = self._aligned(new_data._rows)
        if validate_features:
            self._metadata.check_feature_names(rows.features)
        params = with_changes(self.params, dataset_params or {})
        config = to_training_config(with_defaults(params), rows, self._metadata.feature_names)
        if config.averages_rounds:
            raise LightGBMError(
                "refit fits each round to what the earlier ones leave, but a forest's rounds are independent"
            )
        spec = replace(config, link="identity") if config.link == "signed_square" else config
        native = self._model.rescaled(config.sigmoid).native
        model = Model(spec.model_spec.apply_to(native, needs_offset=rows.offset is not None))
        offset = None if rows.offset is None else rows.offset * config.sigmoid
        dataset = config.training_rows(rows).to_dataset(to_table(rows.features.values), offset)
        refitted = model.booster.refit(
            dataset, decay_rate, n_jobs=config.params["n_jobs"], device=config.params["device"]
        )
        other = Booster.__new__(Booster)
        other._set_state(
            Model(config.model_spec.apply_to(refitted._native)).rescaled(1 / config.sigmoid),
            params,
            copy.copy(self._metadata),
        )
        return other

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> "Booster":
        """Shuffles these rounds. The intercept stays with whichever round comes first."""
        order = list(range(self.current_iteration()))
        span = slice(start_iteration, end_iteration if end_iteration > 0 else None)
        order[span] = sorted(order[span], key=lambda iteration: random.Random(iteration).random())
        self._trees.model = self._model.select(order)
        return self

    @reraise_as(LightGBMError)
    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> "Booster":
        """Changes what one leaf adds to the margin."""
        self._trees.model = with_leaf_output(self._model, tree_id, leaf_id, value)
        return self

    # Pickles and files

    def __getstate__(self) -> dict[str, Any]:
        metadata = copy.deepcopy(self._metadata.for_saving(self._model))
        return {
            "model": self._model.booster.to_bytes(),
            "params": {name: "custom" if callable(value) else value for name, value in self.params.items()},
            "best_iteration": self.best_iteration,
            "best_score": {name: dict(scores) for name, scores in self.best_score.items()},
            "names": metadata.feature_names,
            "categories": metadata.categories,
            "positions": metadata.category_columns,
            "rows": metadata.num_rows,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The pickles of release 0.1 have no "positions" and no "rows".
        metadata = Metadata(state["names"], state["categories"], state.get("positions"), state.get("rows"))
        self._set_state(Model.from_bytes(state["model"]), state["params"], metadata)
        self.best_iteration, self.best_score = state["best_iteration"], defaultdict(dict, state["best_score"])

    @reraise_as(LightGBMError)
    def save_model(
        self,
        filename: Path,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> "Booster":
        """Writes the result of `model_to_string`."""
        text = self.model_to_string(num_iteration, start_iteration, importance_type)
        _native.write_file(filename, text.encode())
        return self

    @reraise_as(LightGBMError)
    def model_from_string(self, model_str: str) -> "Booster":
        """Replaces the model and its parameters with those in the text of a file."""
        self._set_state(*from_text(model_str))
        return self


def _call_objective(objective: Objective, data: Dataset, margins: Floats) -> tuple[Floats, Floats]:
    gradients, hessians = map(np.asarray, objective(margins, data))
    if gradients.size != margins.size or hessians.size != margins.size:
        raise ValueError(f"the objective must give {margins.size} gradients and as many hessians")

    def by_row(array: Floats) -> Floats:
        """A flat array lists the first class's values for all rows, then the second's, and so on."""
        return array.reshape(margins.shape, order="F") if array.ndim == 1 else array

    return by_row(gradients), by_row(hessians)
