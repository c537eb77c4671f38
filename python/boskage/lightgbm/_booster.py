"""`Booster`: a model that trains a round at a time, predicts, and is saved in LightGBM's files."""

import copy
import json
import os
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.files import read_file
from boskage._compat.learner import Learner
from boskage._compat.model import Floats, Model
from boskage._compat.plan import Plan
from boskage._compat.refusals import Lacking, raising
from boskage._compat.rows import Rows
from boskage._compat.thresholds import threshold_table
from boskage._data.tables import to_table
from boskage._model.booster import Path
from boskage.lightgbm import _dumps, _leaves
from boskage.lightgbm._dataset import BorrowingDataset, Dataset, checked, read_table
from boskage.lightgbm._importances import importances
from boskage.lightgbm._messages import LightGBMError, warn
from boskage.lightgbm._metrics import unknown_metrics
from boskage.lightgbm._notes import Notes
from boskage.lightgbm._parameters import PARAMETERS, own_names, replacing
from boskage.lightgbm._planning import find_intercepts, make_plan, read_params
from boskage.lightgbm._prediction import contributions, threads
from boskage.lightgbm._results import EvalResult
from boskage.lightgbm._text import from_text, to_text

# It takes the margins and the rows, and gives gradients and hessians.
Objective = Callable[[Floats, Dataset], tuple[Any, Any]]
# It takes predictions and the rows, and gives a name, a value and whether higher is better; or several.
Metric = Callable[[Floats, Dataset], Any]
Metrics = Metric | Sequence[Metric] | None


class _Planned(NamedTuple):
    """The training rows, a value for every parameter, and what the engine makes of those."""

    rows: Rows
    values: dict[str, Any]
    plan: Plan


class Booster:
    """A model, from a file, from a text, or to be trained on `train_set`.

    Attributes
    ----------
    best_iteration
        If it is above 0, the number of rounds that predict and are saved by default.
    best_score
        By set and metric, the values of that round, or else of the last.
    """

    __module__ = "boskage.lightgbm"

    @raising(LightGBMError)
    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        train_set: Dataset | None = None,
        model_file: Path | None = None,
        model_str: str | None = None,
    ) -> None:
        self._begin(None, dict(params or {}), Notes([], None))
        if train_set is not None:
            self._train_on(checked(train_set))
        elif model_file is not None:
            self.model_from_string(read_file(model_file).decode(errors="replace"))
        elif model_str is not None:
            self.model_from_string(model_str)
        else:
            raise TypeError("a Booster needs train_set, model_file or model_str")
        if params and train_set is None:
            warn("params are not used, since the model has its own; change those with reset_parameter")

    def _begin(self, model: Model | None, params: dict[str, Any], notes: Notes) -> None:
        self._learner, self.params, self._notes = Learner(model), params, notes
        self.best_iteration = -1
        self.best_score: dict[str, dict[str, float]] = {}
        self.train_set: Dataset | None = None
        self.valid_sets: list[Dataset] = []
        self.name_valid_sets: list[str] = []
        self._train_data_name = "training"
        # Whether the training set, or a metric of the user's, was asked for. Fits then keep it up to date.
        self._measures_train = self._keeps_scores = False
        self._plan: _Planned | None = None

    def _train_on(self, data: Dataset) -> None:
        self.params, self.train_set = data._for_training(self.params), data
        features = data._rows.features
        categories = list(features.categories.values()) if features.is_of_frame else None
        self._notes = Notes(data.get_feature_name(), categories, list(features.categories))
        self._warn_of_unknown(self.params)
        self._planned()

    def _build_on(self, earlier: "Booster") -> None:
        """Starts from all rounds of `earlier`, even any after its best."""
        if self._training_set()._rows.offset is not None:
            raise LightGBMError("init_model and init_score both say where training starts; keep one")
        self._learner.model = earlier._model
        self._notes = self._notes.continuing(earlier._notes, earlier._model)

    def __getstate__(self) -> dict[str, Any]:
        return {
            "model": self._model.booster.to_bytes(),
            "params": {name: "custom" if callable(it) else it for name, it in self.params.items()},
            "best_iteration": self.best_iteration,
            "best_score": {name: dict(scores) for name, scores in self.best_score.items()},
            **asdict(self._notes.to_save(self._model)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        notes = Notes(state["names"], state["categories"], state.get("positions"))
        self._begin(Model.from_bytes(state["model"]), state["params"], notes)
        self.best_iteration, self.best_score = state["best_iteration"], defaultdict(dict, state["best_score"])

    def free_dataset(self) -> "Booster":
        """Lets go of its datasets, and of the threads and memory of training."""
        self._learner = Learner(self._model)
        self.train_set, self.valid_sets, self.name_valid_sets, self._plan = None, [], [], None
        return self

    # Training

    @property
    @raising(LightGBMError)
    def _model(self) -> Model:
        if not self._learner.has_model:
            # Before the first round, LightGBM has no intercept either.
            rows, _, plan = self._planned()
            return Learner.untrained(plan, rows, [0.0] * plan.outputs)
        return self._learner.model

    @property
    def _started(self) -> Learner:
        """The learner; before the first round, one that has a model of no rounds."""
        return self._learner if self._learner.has_model else Learner(self._model)

    def _training_set(self) -> Dataset:
        if self.train_set is None:
            raise LightGBMError("the booster has no training set; pass keep_training_booster=True to train")
        return self.train_set

    def _rows(self, data: Dataset) -> Rows:
        return self._coded(data._rows)

    def _coded(self, rows: Rows) -> Rows:
        trained_on = self.train_set
        categorical = trained_on._rows.features.categorical if trained_on else self._model.categorical
        return self._notes.adapt(rows, categorical)

    def _planned(self) -> _Planned:
        rows = self._rows(self._training_set())
        if self._plan is None or self._plan.rows is not rows:
            values = read_params(self.params)
            self._plan = _Planned(rows, values, make_plan(values, rows, self._notes.names))
        return self._plan

    def _warn_of_unknown(self, params: Mapping[str, Any]) -> None:
        unknown = [name for name in params if name not in PARAMETERS]
        if unknown and read_params(self.params)["verbosity"] >= 0:
            warn(f"these are not parameters of LightGBM's, and are not used: {', '.join(unknown)}")
        # At any verbosity, because early stopping then goes by another metric than was meant.
        if metrics := unknown_metrics(own_names(params).get("metric")):
            warn(f"these are not metrics of LightGBM's, and are not measured: {', '.join(metrics)}")

    @raising(LightGBMError)
    def reset_parameter(self, params: Mapping[str, Any]) -> "Booster":
        """Changes parameters for the rounds to come."""
        self.params, self._plan = replacing(self.params, params), None
        self._warn_of_unknown(params)
        return self

    def set_train_data_name(self, name: str) -> "Booster":
        """Names the training set in results."""
        self._train_data_name = name
        return self

    def add_valid(self, data: Dataset, name: str) -> "Booster":
        """Adds a set for `eval_valid`."""
        self.valid_sets.append(checked(data).construct())
        self.name_valid_sets.append(name)
        return self

    def update(self, train_set: Dataset | None = None, fobj: Objective | None = None) -> bool:
        """Adds a round, and tells whether none of its trees found a split.

        `fobj` gets the margins and the training set, and applies any weights by itself.
        """
        self.train_set = self.train_set if train_set is None else checked(train_set)
        self._add_round(fobj)
        rounds = self._learner.rounds
        return not self._learner.select(range(rounds - 1, rounds)).used_columns

    @raising(LightGBMError)
    def _add_round(self, fobj: Objective | None) -> None:
        if fobj is not None and not (plan := self._planned().plan).is_custom:
            metrics = [it.name.partition("@")[0] for it in plan.measures]
            self.reset_parameter({"objective": "custom", "metric": metrics})
        rows, values, plan = self._planned()
        if fobj is None and plan.is_custom:
            raise LightGBMError("the objective is custom, so each round needs fobj")

        loss = partial(_derivatives, fobj, self._training_set()) if fobj else None
        sets = {self._train_data_name: rows} if self._measures_train else {}
        sets |= {name: self._rows(it) for name, it in zip(self.name_valid_sets, self.valid_sets, strict=True)}
        self._learner.watch(sets, keeps_scores=self._keeps_scores)
        self._learner.update(plan, rows, lambda: find_intercepts(values, plan, rows), loss)

    def rollback_one_iter(self) -> "Booster":
        """Drops the last round."""
        model = self._model
        self._learner = Learner(model.select(range(model.rounds - 1)) if model.rounds > 1 else None)
        return self

    @raising(LightGBMError)
    def eval(self, data: Dataset, name: str, feval: Metrics = None) -> list[EvalResult]:
        """Each metric on `data`, and then those of `feval`."""
        plan, rows = self._planned().plan, self._rows(checked(data))
        self._keeps_scores |= bool(feval)
        learner = self._started
        results = [
            EvalResult(name, it.name, value, it.higher_is_better)
            for it, value in zip(plan.measures, learner.measure(plan, rows), strict=True)
        ]
        for function in [feval] if callable(feval) else feval or ():
            given = function(learner.scores(plan, rows, "value"), data)
            results += [EvalResult(name, *it) for it in (given if isinstance(given, list) else [given])]
        return results

    def eval_train(self, feval: Metrics = None) -> list[EvalResult]:
        """As `eval`, on the training set."""
        self._measures_train = True
        return self.eval(self._training_set(), self._train_data_name, feval)

    def eval_valid(self, feval: Metrics = None) -> list[EvalResult]:
        """As `eval`, on each set that was added."""
        sets = zip(self.valid_sets, self.name_valid_sets, strict=True)
        return [result for data, name in sets for result in self.eval(data, name, feval)]

    @raising(LightGBMError)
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
        """A booster with the same splits, whose leaves keep `decay_rate` of their old values.

        `dataset_params` take the place of its own parameters, such as the penalties.
        """
        rows = self._rows(BorrowingDataset(data, label, weight=weight, group=group, init_score=init_score))
        if validate_features:
            self._notes.check_names(rows.features)
        params = replacing(self.params, dataset_params or {})
        plan, model = make_plan(read_params(params), rows, self._notes.names), self._model
        shaped = Model(plan.shaped(model.native, needs_offset=rows.offset is not None)).booster
        dataset = plan.prepare(rows).dataset(to_table(rows.features.values), rows.offset)
        refitted = shaped.refit(
            dataset, decay_rate, n_jobs=plan.params["n_jobs"], device=plan.params["device"]
        )
        other = Booster.__new__(Booster)
        other._begin(Model(plan.shaped(refitted._native)), params, copy.copy(self._notes))
        return other

    def shuffle_models(self, start_iteration: int = 0, end_iteration: int = -1) -> "Booster":
        """Puts those rounds in another order. The intercept stays with whichever comes first."""
        order = list(range(self.current_iteration()))
        span = slice(start_iteration, end_iteration if end_iteration > 0 else None)
        order[span] = sorted(order[span], key=lambda at: random.Random(at).random())
        self._learner.model = self._model.select(order)
        return self

    # Prediction

    @raising(LightGBMError)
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
        """Predicts with `num_iteration` rounds: by default those up to the best, and with 0 or less all.

        Columns go by position. `pred_contrib` gives each class's SHAP values and bias in turn.
        """
        if isinstance(data, Dataset | str | os.PathLike):
            raise TypeError("predict takes the table itself, and not a Dataset or a file")
        if pred_leaf and pred_contrib:
            raise ValueError("pred_leaf and pred_contrib ask for different predictions; keep one")
        PARAMETERS.refuse_missing(own_names(kwargs))
        features = read_table(data)
        if validate_features:
            self._notes.check_names(features)
        features = self._coded(Rows(features)).features
        n_jobs = threads(self.params, kwargs)
        if pred_contrib:
            return contributions(self._within(start_iteration, num_iteration), features, n_jobs)
        if pred_leaf:
            return self._within(start_iteration, num_iteration).leaves(
                features.values, _leaves.numbering, n_jobs
            )
        rounds, intercepts = self._rounds(start_iteration, num_iteration), self._intercepts(start_iteration)
        output = "margin" if raw_score else "value"
        return self._started.predict(features, output, rounds, None, intercepts, n_jobs=n_jobs)

    def _rounds(self, start: int, count: int | None) -> range:
        start = max(start, 0)
        count = (self.best_iteration if start == 0 else 0) if count is None else count
        return range(self._learner.rounds)[start : start + count if count > 0 else None]

    def _intercepts(self, start: int) -> list[float]:
        """They belong to the first round."""
        intercepts = self._started.intercepts
        return [0.0] * len(intercepts) if start > 0 else intercepts

    def _within(self, start: int, count: int | None) -> Model:
        return self._started.select(self._rounds(start, count), self._intercepts(start))

    # Files

    def _to_save(self, start: int, count: int | None) -> Model:
        """Unlike a prediction, a file has the best number of rounds wherever it starts."""
        return self._within(start, self.best_iteration if count is None else count)

    @raising(LightGBMError)
    def model_to_string(
        self, num_iteration: int | None = None, start_iteration: int = 0, importance_type: str = "split"
    ) -> str:
        """The text of a file that LightGBM loads too; by default, with the rounds up to the best."""
        model = self._to_save(start_iteration, num_iteration)
        return to_text(model, read_params(self.params), self._notes.to_save(model), importance_type)

    @raising(LightGBMError)
    def save_model(
        self,
        filename: Path,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
    ) -> "Booster":
        """Writes what `model_to_string` gives."""
        _native.write_file(
            filename, self.model_to_string(num_iteration, start_iteration, importance_type).encode()
        )
        return self

    @raising(LightGBMError)
    def model_from_string(self, model_str: str) -> "Booster":
        """Replaces the model and its parameters by those in the text of a file."""
        self._begin(*from_text(model_str))
        return self

    # Looking inside

    @property
    def pandas_categorical(self) -> list[list[Any]] | None:
        """The categories of each column of the training frame that had any."""
        return self._notes.categories

    @pandas_categorical.setter
    def pandas_categorical(self, categories: list[list[Any]] | None) -> None:
        self._notes.categories, self._notes.positions = categories, None

    def current_iteration(self) -> int:
        """How many rounds it has."""
        return self._learner.rounds

    def num_model_per_iteration(self) -> int:
        """How many trees a round has."""
        return len(self._started.intercepts)

    def num_trees(self) -> int:
        """How many trees it has."""
        return self.current_iteration() * self.num_model_per_iteration()

    def num_feature(self) -> int:
        """How many columns it reads."""
        return len(self._notes.names)

    def feature_name(self) -> list[str]:
        """The names of those columns."""
        return list(self._notes.names)

    @raising(LightGBMError)
    def feature_importance(
        self, importance_type: str = "split", iteration: int | None = None
    ) -> NDArray[Any]:
        """For each column, its number of splits or their total `gain`; by default, up to the best round."""
        return importances(self._within(0, iteration), importance_type)

    @raising(LightGBMError)
    def dump_model(
        self,
        num_iteration: int | None = None,
        start_iteration: int = 0,
        importance_type: str = "split",
        object_hook: Callable[[dict[str, Any]], Any] | None = None,
    ) -> dict[str, Any]:
        """The model as nested dictionaries, each of which goes through any `object_hook`."""
        model = self._to_save(start_iteration, num_iteration)
        dump = _dumps.as_dictionary(model, read_params(self.params), self._notes, importance_type)
        dump = json.loads(json.dumps(dump), object_hook=object_hook) if object_hook else dump
        return dump | {"pandas_categorical": copy.deepcopy(self._notes.to_save(model).categories)}

    def trees_to_dataframe(self) -> Any:
        """A pandas data frame with a row for each node."""
        return _dumps.as_frame(self.dump_model())

    def get_split_value_histogram(
        self, feature: int | str, bins: Any = None, xgboost_style: bool = False
    ) -> Any:
        """NumPy's histogram of the thresholds on a column; or a frame of each filled bin's end and count."""
        found = _dumps.thresholds(self.dump_model(), feature)
        if xgboost_style:
            return threshold_table(found, bins, as_pandas=True)
        return np.histogram(found, max(len(set(found)), 1) if bins is None else bins)

    def get_leaf_output(self, tree_id: int, leaf_id: int) -> float:
        """What one leaf adds to the margin."""
        return _leaves.output(self._model, tree_id, leaf_id)

    @raising(LightGBMError)
    def set_leaf_output(self, tree_id: int, leaf_id: int, value: float) -> "Booster":
        """Changes what one leaf adds to the margin."""
        self._learner.model = _leaves.with_output(self._model, tree_id, leaf_id, value)
        return self

    def lower_bound(self) -> float:
        """The sum of each tree's least leaf."""
        return sum(min(_leaves.outputs(self._model, tree)) for tree in range(self.num_trees()))

    def upper_bound(self) -> float:
        """The sum of each tree's greatest leaf."""
        return sum(max(_leaves.outputs(self._model, tree)) for tree in range(self.num_trees()))

    set_network = Lacking("use boskage.dask or boskage.spark")
    free_network = Lacking("use boskage.dask or boskage.spark")


def _derivatives(objective: Objective, data: Dataset, margins: Floats) -> tuple[Floats, Floats]:
    gradients, hessians = (np.asarray(it) for it in objective(margins, data))
    if (gradients.size, hessians.size) != (margins.size,) * 2:
        raise ValueError(f"the objective must give {margins.size} gradients and as many hessians")
    # Flat ones come class after class.
    gradients, hessians = (
        it.reshape(margins.shape, order="F") if it.ndim == 1 else it for it in (gradients, hessians)
    )
    return gradients, hessians
