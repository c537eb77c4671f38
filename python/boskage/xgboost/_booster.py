"""`Booster`: a model that trains one round at a time, predicts, and is saved in XGBoost's format."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.config import TrainingConfig
from boskage._compat.errors import reraise_as
from boskage._compat.files import read_file
from boskage._compat.growing_model import GrowingModel
from boskage._compat.model import Model
from boskage._compat.rows import LabelledRows
from boskage._distributed.team import team
from boskage._errors import warn
from boskage._model.booster import Path
from boskage._training.params import as_list
from boskage.xgboost import _model_file, _prediction
from boskage.xgboost._base_score import find_intercepts
from boskage.xgboost._config_json import read_config, write_config
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._inspection import BoosterInspection
from boskage.xgboost._linear import LinearModel
from boskage.xgboost._matrix import BorrowingMatrix, DMatrix
from boskage.xgboost._metadata import Metadata
from boskage.xgboost._parameters import PARAMETERS
from boskage.xgboost._translation import DataShape, to_training_config, with_defaults
from boskage.xgboost._update import updated

Params = Mapping[str, Any] | Iterable[tuple[str, Any]]
Evals = Sequence[tuple[DMatrix, str]]
# From margins and their rows to gradients and hessians.
Objective = Callable[[NDArray[Any], DMatrix], tuple[Any, Any]]
# From predictions and their rows to a name and a value, or to a list of such pairs.
Metric = Callable[[NDArray[Any], DMatrix], Any]


class Result(NamedTuple):
    set_name: str
    metric_name: str
    # In `cv`, a mean and a standard deviation.
    value: Any


class Booster(BoosterInspection):
    """A model, with the parameters for any further rounds. `train` makes one.

    Parameters
    ----------
    cache
        The matrices that will be trained or evaluated on. Their margins are kept up to date.
    model_file
        A model to start from: a path, the content of a file, or another `Booster`.

    Examples
    --------
    >>> import boskage.xgboost as xgb
    >>> dtrain = xgb.DMatrix([[1], [2], [8], [9]], label=[0, 0, 10, 10])
    >>> booster = xgb.Booster({"eta": 0.5, "lambda": 0}, cache=[dtrain])
    >>> for iteration in range(2):
    ...     booster.update(dtrain, iteration)
    >>> booster.predict(dtrain).tolist()
    [1.25, 1.25, 8.75, 8.75]
    >>> xgb.Booster(model_file=booster.save_raw()).num_boosted_rounds()
    2
    """

    __module__ = "boskage.xgboost"

    # Until the first round, the booster learns its columns from this.
    _first_matrix: DMatrix | None

    def __init__(
        self, params: Params | None = None, cache: Sequence[DMatrix] | None = None, model_file: Any = None
    ) -> None:
        self._set_state(None, {}, Metadata())
        if isinstance(model_file, Booster):
            self.__setstate__(model_file.__getstate__())
            self._metadata.restore_categories_from(model_file._metadata)
        elif model_file is not None:
            self.load_model(model_file)
        cache = cache or ()
        for data in cache:
            self._metadata.learn_columns(data)
        if cache and not self._trees.has_model:
            self._first_matrix = cache[0]
        self.set_param(params or {})
        self._set_eval_sets(
            [(data, f"cache[{index}]") for index, data in enumerate(cache) if data._rows.label is not None]
        )

    def _set_state(
        self,
        model: Model | None,
        params: dict[str, Any],
        metadata: Metadata,
        linear: Mapping[str, Any] | None = None,
    ) -> None:
        """`linear` has the fields of a `gblinear`, whose `model` then has no trees."""
        self._trees = (
            LinearModel.from_fields(model, linear)
            if model and linear
            else GrowingModel(model, round_to_f32=True)
        )
        # Under `process_type="update"`, all the edited rounds. Each call of `update` takes one more of them.
        self._updated: Model | None = None
        self._params, self._metadata = params, metadata
        self._shape = None if model is None else DataShape(model.num_columns, model.outputs)
        self._first_matrix = None
        # The results of `_values` and `_config`, until a parameter changes.
        self._cached_values: dict[str, Any] | None = None
        self._cached_config: TrainingConfig | None = None

    @property
    @reraise_as(XGBoostError)
    def _model(self) -> Model:
        """Before the first round, a model that has no trees and the default `base_score`."""
        if self._trees.has_model:
            return self._trees.model
        if self._first_matrix is None:
            raise XGBoostError("the booster has no model; train it, or load one")
        rows, config = self._training_rows(self._first_matrix), self._config(has_custom_objective=True)
        return config.untrained_model(rows, find_intercepts(self._values, config, None))

    @property
    def _trees_or_untrained(self) -> GrowingModel:
        if self._trees.has_model:
            return self._trees
        return LinearModel(self._model) if isinstance(self._trees, LinearModel) else GrowingModel(self._model)

    @property
    def _linear(self) -> LinearModel | None:
        if not isinstance(self._trees, LinearModel):
            return None
        return (
            self._trees if self._trees.has_model or self._first_matrix is None else LinearModel(self._model)
        )

    def num_boosted_rounds(self) -> int:
        """Returns the number of rounds that the model has."""
        return self._trees.rounds

    # Parameters

    @reraise_as(XGBoostError)
    def set_param(self, params: Params | str, value: Any = None) -> None:
        """Sets several parameters, or one by its name. An `eval_metric` is added to those already set."""
        if isinstance(params, str):
            params = {params: value}
        pairs = params.items() if isinstance(params, Mapping) else params
        old_objective, unknown = self._params.get("objective"), []
        # Of two spellings of one parameter, XGBoost takes the one that is later in the alphabet.
        for spelling, given in sorted(pairs, key=lambda pair: pair[0]):
            name = PARAMETERS.main_name(spelling)
            if given is None:
                continue
            if name == "eval_metric":
                metrics = [*self._params.get(name, ()), *map(str, as_list(given))]
                self._params[name] = list(dict.fromkeys(metrics))
            elif name in PARAMETERS:
                self._params[name] = given
            else:
                unknown.append(name)
        self._cached_values = self._cached_config = None
        is_linear = self._params.get("booster") == "gblinear"
        if is_linear != isinstance(self._trees, LinearModel):
            if self._trees.has_model:
                raise XGBoostError("a booster cannot change between gblinear and trees once it has a model")
            self._trees = LinearModel() if is_linear else GrowingModel(round_to_f32=True)
        if self._trees.has_model and self._params.get("objective") != old_objective:
            self._trees.model = Model(self._config().model_spec.apply_to(self._model.native))
        if unknown and self._values["validate_parameters"] and self._values["verbosity"] > 0:
            warn(f"these are not parameters of XGBoost, and are ignored: {', '.join(unknown)}")

    @property
    @reraise_as(XGBoostError)
    def _values(self) -> dict[str, Any]:
        """A value for every parameter."""
        self._cached_values = self._cached_values or with_defaults(self._params)
        return self._cached_values

    def _config(self, *, has_custom_objective: bool | None = None) -> TrainingConfig:
        """By default, the objective is custom if it was in the last round."""
        assert self._shape is not None
        config = self._cached_config
        if config is None or has_custom_objective not in (None, config.has_custom_objective):
            config = self._cached_config = to_training_config(
                self._values,
                self._metadata.feature_names,
                self._shape,
                has_custom_objective=bool(has_custom_objective),
            )
        return config

    @reraise_as(XGBoostError)
    def save_config(self) -> str:
        """Returns the parameters as JSON."""
        return write_config(self._model, self._values, self._config())

    @reraise_as(XGBoostError)
    def load_config(self, config: str) -> None:
        """Sets the parameters from the result of `save_config`, which may be XGBoost's own."""
        params = read_config(config)
        self._params.pop("eval_metric", None)
        self.set_param(params)

    # Training

    def _training_rows(self, data: DMatrix) -> LabelledRows:
        """The rows of `data`. The booster also takes note of their columns and labels."""
        self._metadata.learn_columns(data)
        if getattr(data, "max_bin", None) not in (None, self._values["max_bin"]):
            raise XGBoostError("the QuantileDMatrix and the parameters differ in max_bin; give both the same")
        self._metadata.add_missing_markers(data._missing_markers)
        rows = self._rows_of(data)
        self._metadata.add_trained_codes(rows.features)
        if self._values["multi_strategy"] == "multi_output_tree" and self._has_a_tree_for_each_output():
            warn("the model's file had a tree for each output, so its new rounds get one for each too")
            self.set_param("multi_strategy", "one_output_per_tree")
        if not self._trees.has_model:
            label_columns = rows.label.shape[1] if rows.label is not None and rows.label.ndim == 2 else 1
            self._shape = DataShape(data.num_col(), max(label_columns, self._values["num_target"]))
            self._cached_config = None
        assert self._shape is not None
        if self._shape.feature_weights != data._feature_weights:
            self._shape, self._cached_config = (
                self._shape._replace(feature_weights=data._feature_weights),
                None,
            )
        return rows

    def _has_a_tree_for_each_output(self) -> bool:
        first = self._trees.select(range(1)) if self._trees.rounds and not self._trees.is_training else None
        return (
            first is not None and first.outputs > 1 and len(first.trees) > self._values["num_parallel_tree"]
        )

    def _rows_of(self, data: DMatrix) -> LabelledRows:
        if self._shape is not None:
            return self._metadata.rows_of(data, self._shape.num_columns)
        first = self._first_matrix
        return self._metadata.rows_of(data, None if first is None else first.num_col())

    @reraise_as(XGBoostError)
    def _set_eval_sets(self, evals: Evals) -> None:
        self._trees.set_eval_sets({name: self._rows_of(data) for data, name in evals})

    @reraise_as(XGBoostError)
    def update(self, dtrain: DMatrix, iteration: int, fobj: Objective | None = None) -> None:
        """Adds a round. `fobj(margins, dtrain)` is a custom objective, and applies any weights itself."""
        rows, config = self._training_rows(dtrain), self._config(has_custom_objective=fobj is not None)
        if self._values["process_type"] == "update":
            self._update_next_round(config, rows)
            return
        intercepts_for = partial(find_intercepts, self._values, config)
        # A model of no rounds has had nothing to fit its intercepts to, so that is done now.
        is_untrained = self._trees.has_model and not self._trees.rounds
        if is_untrained and self._trees.intercepts == intercepts_for(None):
            self._trees.model = self._model.select((), intercepts_for(rows))
        objective = None if fobj is None else lambda margins: fobj(margins.astype(np.float32), dtrain)
        self._trees.add_round(config, rows, partial(intercepts_for, rows), objective)
        self._first_matrix = None

    def _update_next_round(self, config: TrainingConfig, rows: LabelledRows) -> None:
        """As in XGBoost, the booster is left with only the rounds that have been updated."""
        done = self._trees.rounds if self._updated else 0
        self._updated = self._updated or updated(self._model, self._values, config, rows)
        if done >= self._updated.rounds:
            raise XGBoostError(f"the model has only {self._updated.rounds} rounds to update")
        self._trees.model = self._updated.select(range(done + 1))

    def boost(
        self,
        dtrain: DMatrix,
        iteration: int,
        grad: Any = None,
        hess: Any = None,
        *,
        fobj: Objective | None = None,
    ) -> None:
        """Adds a round from these gradients and hessians, or from those that `fobj` returns."""
        if (fobj is None) == (grad is None or hess is None):
            raise ValueError("boost takes either grad and hess, or fobj")
        self.update(dtrain, iteration, fobj or (lambda *_: (grad, hess)))

    def reset(self) -> "Booster":
        """Frees the threads and memory of training."""
        self._trees.set_eval_sets({})
        self._trees.close_session()
        self._updated = None
        return self

    # Evaluation

    @reraise_as(XGBoostError)
    def _evaluate(self, evals: Evals, feval: Metric | None, *, output_margin: bool) -> list[Result]:
        """Each metric on each set. Those of `feval` come last."""
        trees, config = self._trees_or_untrained, self._config()
        built_in, custom = [], []
        for data, name in evals:
            self._metadata.check_feature_names(data)
            rows = self._rows_of(data)
            values = zip(config.metrics, trees.evaluate(config, rows), strict=True)
            built_in += [Result(name, metric.name, value) for metric, value in values]
            if feval is not None:
                scores = trees.scores(config, rows, "margin" if output_margin else "value")
                returned = feval(scores.astype(np.float32), data)
                pairs = returned if isinstance(returned, list) else [returned]
                custom += [
                    Result(name, metric, team().mean(float(value), len(rows))) for metric, value in pairs
                ]
        return built_in + custom

    def eval_set(
        self, evals: Evals, iteration: int = 0, feval: Metric | None = None, output_margin: bool = True
    ) -> str:
        """Returns a line of text with each metric on each of the named matrices."""
        results = self._evaluate(evals, feval, output_margin=output_margin)
        fields = [f"{set_name}-{metric_name}:{value:.17f}" for set_name, metric_name, value in results]
        return "\t".join([f"[{iteration}]", *fields])

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        """Returns a line of text with each metric on `data`."""
        return self.eval_set([(data, name)], iteration)

    # Prediction

    @reraise_as(XGBoostError)
    def predict(
        self,
        data: DMatrix,
        output_margin: bool = False,
        *,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> NDArray[np.float32]:
        """Predicts with all the rounds, even after early stopping, unless `iteration_range` picks some.

        With `strict_shape`, the result has an axis for the outputs even if there is only one.
        """
        kind = _prediction.prediction_kind(
            output_margin=output_margin,
            pred_leaf=pred_leaf,
            pred_contribs=pred_contribs,
            pred_interactions=pred_interactions,
        )
        if validate_features:
            self._metadata.check_feature_names(data)
        rows, values = self._rows_of(data), self._values
        if approx_contribs and pred_interactions:
            raise XGBoostError("interactions have no approximate form here; leave out approx_contribs")
        kind = "approx_contribs" if approx_contribs and pred_contribs else kind
        if training and (values["rate_drop"] or values["one_drop"]):
            raise XGBoostError("Boskage drops trees only within a round; pass your objective to train as obj")
        trees = self._trees_or_untrained
        rounds = _prediction.rounds_in_range(iteration_range, trees.rounds)
        return _prediction.predict(trees, rounds, rows, kind, values, strict_shape=strict_shape)

    @reraise_as(XGBoostError)
    def _explain(
        self, data: DMatrix, background: DMatrix | None, iteration_range: tuple[int, int]
    ) -> NDArray[np.float32]:
        if background is None:
            return self.predict(
                data, pred_contribs=True, validate_features=False, iteration_range=iteration_range
            )
        trees, rows = self._trees_or_untrained, self._rows_of(data)
        model = trees.select(_prediction.rounds_in_range(iteration_range, trees.rounds))
        table = self._rows_of(background).features.values
        return model.explain(rows.features.values, rows.offset, background=table).astype(np.float32)

    def inplace_predict(
        self,
        data: Any,
        *,
        iteration_range: tuple[int, int] = (0, 0),
        predict_type: str = "value",
        missing: float = np.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> NDArray[np.float32]:
        """Like `predict`, for a table that is not in a `DMatrix`. `predict_type` is `value` or `margin`."""
        matrix = BorrowingMatrix(
            data, missing=missing, base_margin=base_margin, nthread=self._values["nthread"]
        )
        return self.predict(
            matrix,
            output_margin=predict_type == "margin",
            validate_features=validate_features and matrix._feature_names is not None,
            iteration_range=iteration_range,
            strict_shape=strict_shape,
        )

    # Slices and copies

    def __getitem__(self, val: Any) -> "Booster":
        """Returns a booster of one round or of a slice of rounds, with the same intercept."""
        trees = self._trees_or_untrained
        rounds = _prediction.rounds_in_slice(val, trees.rounds)
        model = trees.select(rounds) if rounds.step == 1 else trees.model.select(rounds)
        sliced = Booster()
        sliced._set_state(model, copy.deepcopy(self._params), replace(self._metadata))
        sliced.set_attr(best_iteration=None, best_score=None)
        return sliced

    def __iter__(self) -> Iterator["Booster"]:
        return (self[iteration] for iteration in range(self.num_boosted_rounds()))

    def copy(self) -> "Booster":
        """Returns an independent copy."""
        other = copy.copy(self)
        other._metadata.restore_categories_from(self._metadata)
        return other

    # Pickles and files

    def __getstate__(self) -> dict[str, Any]:
        model = self._model if self._trees.has_model or self._first_matrix else None
        metadata = self._metadata.for_saving(model) if model else self._metadata
        state = {
            "params": self._params,
            "attributes": metadata.attributes,
            "names": metadata.feature_names,
            "types": metadata.feature_types,
            "categories": metadata.categories,
            "missing": metadata.missing_markers,
        }
        if model and self._linear:
            state["linear"] = self._linear.to_fields()
        return {"model": model.booster.to_bytes() if model else None, **copy.deepcopy(state)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The pickles of release 0.1 have no "missing".
        metadata = Metadata(
            state["attributes"], state["names"], state["types"], state["categories"], state.get("missing", [])
        )
        model = None if state["model"] is None else Model.from_bytes(state["model"])
        self._set_state(model, state["params"], metadata, state.get("linear"))

    @reraise_as(XGBoostError)
    def _document(self) -> _model_file.Json:
        model = self._model
        document = _model_file.to_document(model, self._values["objective"], self._metadata.for_saving(model))
        if self._linear:
            document["learner"]["gradient_booster"] = {"name": "gblinear", "model": self._linear.to_fields()}
        return document

    @reraise_as(XGBoostError)
    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """Returns the content of the model's file, as `ubj` or `json`."""
        if raw_format not in ("json", "ubj"):
            raise XGBoostError(f"raw_format is {raw_format!r}, but must be json or ubj")
        _model_file.check_feature_names(self._metadata.feature_names, raw_format)
        return bytearray(_model_file.encode(self._document(), raw_format))

    @reraise_as(XGBoostError)
    def save_model(self, fname: Path) -> None:
        """Writes a file that XGBoost can load too: JSON if the name ends in `.json`, and otherwise UBJSON."""
        path = os.path.expanduser(fname)
        _native.write_file(path, bytes(self.save_raw("json" if path.lower().endswith(".json") else "ubj")))

    @reraise_as(XGBoostError)
    def load_model(self, fname: Path | bytearray) -> None:
        """Replaces the model with one from a file, or from the content of a file."""
        content = (
            bytes(fname) if isinstance(fname, bytes | bytearray) else read_file(os.path.expanduser(fname))
        )
        model, params, metadata, linear = _model_file.decode(content)
        if linear or self._params.get("booster") == "gblinear":
            params["booster"] = "gblinear" if linear else "gbtree"
        self._set_state(Model(_native.round_to_f32(model.native)), self._params | params, metadata, linear)
