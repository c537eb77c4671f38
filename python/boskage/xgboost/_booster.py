"""`Booster`: a model that trains a round at a time, predicts, and is saved in XGBoost's files."""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.files import read_file
from boskage._compat.learner import Learner
from boskage._compat.model import Model
from boskage._compat.parameters import choice
from boskage._compat.plan import Plan
from boskage._compat.refusals import raising
from boskage._compat.rows import Rows
from boskage._compat.thresholds import threshold_table
from boskage._errors import warn
from boskage._model.booster import Path
from boskage.xgboost import _dumps
from boskage.xgboost._configuration import read_config, write_config
from boskage.xgboost._document import Json, check_names, decode, encode, to_document
from boskage.xgboost._errors import XGBoostError
from boskage.xgboost._importances import importances
from boskage.xgboost._matrix import BorrowingMatrix, CategoryNames, DMatrix
from boskage.xgboost._notes import Notes
from boskage.xgboost._parameters import PARAMETERS
from boskage.xgboost._planning import find_intercepts, make_plan, read_params
from boskage.xgboost._prediction import only_kind, predict
from boskage.xgboost._rounds import subscripted, within

Params = Mapping[str, Any] | Iterable[tuple[str, Any]]
# Both take predictions and the rows. One gives gradients and hessians; the other names and values.
Objective = Callable[[NDArray[Any], DMatrix], tuple[Any, Any]]
Metric = Callable[[NDArray[Any], DMatrix], Any]
Evals = Sequence[tuple[DMatrix, str]]


class Booster:
    """A model, with the parameters that further rounds follow.

    `model_file` is a file, its content or another `Booster` to start from.
    """

    __module__ = "boskage.xgboost"

    def __init__(
        self, params: Params | None = None, cache: Sequence[DMatrix] | None = None, model_file: Any = None
    ) -> None:
        self._begin(None, {}, Notes())
        if isinstance(model_file, Booster):
            self.__setstate__(model_file.__getstate__())
            self._notes.take_categories_of(model_file._notes)
        elif model_file is not None:
            self.load_model(model_file)
        for data in cache or ():
            self._notes.adopt(data)
        # It tells the columns, for a booster that is used before its first round.
        self._example = cache[0] if cache and not self._learner.has_model else None
        self.set_param(params or {})
        # A script that adds rounds by hand lists the sets that it will measure.
        sets = [(data, f"cache[{at}]") for at, data in enumerate(cache or ())]
        self._watch([it for it in sets if it[0]._rows.label is not None], keeps_scores=False)

    def _begin(self, model: Model | None, params: dict[str, Any], notes: Notes) -> None:
        self._learner, self._params, self._notes = Learner(model, is_narrow=True), params, notes
        # The numbers of the table's columns and of the labels' columns.
        self._shape = None if model is None else (model.columns, model.outputs)
        self._example = None
        # What `_values` and `_planned` gave, until a parameter changes.
        self._read: dict[str, Any] | None = None
        self._plan: Plan | None = None

    def __getstate__(self) -> dict[str, Any]:
        model = self._model if self._learner.has_model or self._example else None
        notes = self._notes.to_save(model) if model else self._notes
        content = model.booster.to_bytes() if model else None
        return {"model": content, "params": copy.deepcopy(self._params), **asdict(notes)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        notes = Notes(state["attributes"], state["names"], state["types"], state["categories"])
        notes.missing = state.get("missing", [])
        model = None if state["model"] is None else Model.from_bytes(state["model"])
        self._begin(model, state["params"], notes)

    def copy(self) -> "Booster":
        """A booster that goes its own way from here."""
        other = copy.copy(self)
        other._notes.take_categories_of(self._notes)
        return other

    def reset(self) -> "Booster":
        """Gives back the threads and memory of training."""
        self._learner.watch({})
        self._learner.rest()
        return self

    # Parameters

    @raising(XGBoostError)
    def set_param(self, params: Params | str, value: Any = None) -> None:
        """Sets several parameters, or one by its name. Each `eval_metric` is added to those there are."""
        if isinstance(params, str):
            params = {params: value}
        unknown, objective = [], self._params.get("objective")
        pairs = params.items() if isinstance(params, Mapping) else params
        # Of two spellings of one parameter, XGBoost takes the later in the alphabet.
        for spelling, given in sorted(pairs, key=lambda pair: pair[0]):
            name = PARAMETERS.own_name(spelling)
            if given is not None and name == "eval_metric":
                metrics = given if isinstance(given, list | tuple) else [given]
                self._params[name] = list(dict.fromkeys([*self._params.get(name, ()), *map(str, metrics)]))
            elif given is not None and name in PARAMETERS:
                self._params[name] = given
            elif given is not None:
                unknown.append(name)
        self._read = self._plan = None
        if self._learner.has_model and self._params.get("objective") != objective:
            self._learner.model = Model(self._planned().shaped(self._model.native))
        if unknown and self._values["validate_parameters"] and self._values["verbosity"] > 0:
            warn(f"these are not parameters of XGBoost's, and are not used: {', '.join(unknown)}")

    @property
    @raising(XGBoostError)
    def _values(self) -> dict[str, Any]:
        """A value for every parameter."""
        self._read = self._read or read_params(self._params)
        return self._read

    def _planned(self, is_custom: bool | None = None) -> Plan:
        """By default, for the kind of loss that the last round had."""
        assert self._shape is not None
        is_custom = bool(self._plan and self._plan.is_custom) if is_custom is None else is_custom
        if self._plan is None or self._plan.is_custom != is_custom:
            self._plan = make_plan(self._values, self._notes.names, self._shape, is_custom=is_custom)
        return self._plan

    @raising(XGBoostError)
    def save_config(self) -> str:
        """The parameters, as JSON."""
        return write_config(self._model, self._values, self._planned())

    @raising(XGBoostError)
    def load_config(self, config: str) -> None:
        """Takes the parameters from what `save_config` gave, here or in XGBoost."""
        params = read_config(config)
        self._params.pop("eval_metric", None)
        self.set_param(params)

    # Attributes

    def attr(self, key: str) -> str | None:
        """The text that `set_attr` stored under `key`, if any."""
        return self._notes.attributes.get(key)

    def attributes(self) -> dict[str, str]:
        """All that `set_attr` stored."""
        return dict(self._notes.attributes)

    def set_attr(self, **kwargs: Any) -> None:
        """Stores values as text, which files keep. `None` removes one."""
        merged = self._notes.attributes | kwargs
        self._notes.attributes = {key: str(value) for key, value in merged.items() if value is not None}

    @property
    def best_iteration(self) -> int:
        """The round, from 0, that scored best under early stopping."""
        return int(self._of_stopping("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        """The score of that round."""
        return float(self._of_stopping("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    def _of_stopping(self, name: str) -> str:
        if (text := self.attr(name)) is None:
            raise AttributeError(f"only a model that was trained with early stopping has {name}")
        return text

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if they have any."""
        return copy.copy(self._notes.names)

    @feature_names.setter
    def feature_names(self, names: Sequence[str] | None) -> None:
        self._notes.names = self._for_each_column(names)

    @property
    def feature_types(self) -> list[str] | None:
        """The types of the columns, as a `DMatrix` has them."""
        return copy.copy(self._notes.types)

    @feature_types.setter
    def feature_types(self, types: Sequence[str] | None) -> None:
        self._notes.types = self._for_each_column(types)

    def _for_each_column(self, texts: Sequence[str] | None) -> list[str] | None:
        if texts is not None and self._shape and len(texts) != self._shape[0]:
            raise XGBoostError(f"the model has {self._shape[0]} columns, not {len(texts)}")
        return None if texts is None else [str(text) for text in texts]

    def get_categories(self, export_to_arrow: bool = False) -> CategoryNames:
        """The names of the categories that came with the training frame."""
        return CategoryNames(self._notes.categories, self._notes.names)

    def num_boosted_rounds(self) -> int:
        """How many rounds it has."""
        return self._learner.rounds

    def num_features(self) -> int:
        """How many columns it reads."""
        return self._shape[0] if self._shape else self._model.columns

    # Training

    @property
    @raising(XGBoostError)
    def _model(self) -> Model:
        if not self._learner.has_model:
            if self._example is None:
                raise XGBoostError("the booster has no model; train it, or load one")
            rows, plan = self._training_rows(self._example), self._planned(is_custom=True)
            return Learner.untrained(plan, rows, find_intercepts(self._values, plan, None))
        return self._learner.model

    @property
    def _started(self) -> Learner:
        """The learner; before the first round, one that has a model of no rounds."""
        return self._learner if self._learner.has_model else Learner(self._model)

    def _training_rows(self, data: DMatrix) -> Rows:
        self._notes.adopt(data)
        if getattr(data, "max_bin", None) not in (None, self._values["max_bin"]):
            raise XGBoostError(
                "the QuantileDMatrix has another max_bin than the parameters; give both the same"
            )
        self._notes.add_missing(data._missing)
        rows = self._notes.rows_of(data)
        self._notes.add_trained_codes(rows.features)
        if not self._learner.has_model:
            targets = rows.label.shape[1] if rows.label is not None and rows.label.ndim == 2 else 1
            self._shape, self._plan = (data.num_col(), max(targets, self._values["num_target"])), None
        return rows

    @raising(XGBoostError)
    def _watch(self, evals: Evals, *, keeps_scores: bool) -> None:
        self._learner.watch(
            {name: self._notes.rows_of(data) for data, name in evals}, keeps_scores=keeps_scores
        )

    @raising(XGBoostError)
    def update(self, dtrain: DMatrix, iteration: int, fobj: Objective | None = None) -> None:
        """Adds a round. `fobj` gets the margins and `dtrain`, and applies any weights by itself."""
        rows, plan = self._training_rows(dtrain), self._planned(is_custom=fobj is not None)
        loss = None if fobj is None else lambda margins: fobj(margins.astype(np.float32), dtrain)
        # A model of no rounds may have only the intercept that stands in for a fitted one.
        is_blank = self._learner.has_model and not self._learner.rounds
        if is_blank and self._learner.intercepts == find_intercepts(self._values, plan, None):
            self._learner.model = self._model.select((), find_intercepts(self._values, plan, rows))
        self._learner.update(plan, rows, lambda: find_intercepts(self._values, plan, rows), loss)
        self._example = None

    def boost(
        self,
        dtrain: DMatrix,
        iteration: int,
        grad: Any = None,
        hess: Any = None,
        *,
        fobj: Objective | None = None,
    ) -> None:
        """Adds a round with these derivatives, or with those that `fobj` gives."""
        if (fobj is None) == (grad is None or hess is None):
            raise ValueError("boost takes either grad and hess, or fobj")
        self.update(dtrain, iteration, fobj or (lambda *_: (grad, hess)))

    @raising(XGBoostError)
    def _results(
        self, evals: Evals, feval: Metric | None, output_margin: bool
    ) -> list[tuple[str, str, float]]:
        """Each set's name, with each metric's name and value. Those of `feval` come last."""
        learner, plan, built_in, custom = self._started, self._planned(), [], []
        for data, name in evals:
            self._notes.check_names(data)
            rows = self._notes.rows_of(data)
            values = zip(plan.measures, learner.measure(plan, rows), strict=True)
            built_in += [(name, it.name, value) for it, value in values]
            if feval is not None:
                scores = learner.scores(plan, rows, "margin" if output_margin else "value")
                given = feval(scores.astype(np.float32), data)
                pairs = given if isinstance(given, list) else [given]
                custom += [(name, metric, float(value)) for metric, value in pairs]
        return built_in + custom

    def eval_set(
        self, evals: Evals, iteration: int = 0, feval: Metric | None = None, output_margin: bool = True
    ) -> str:
        """A line with each metric on each of the named sets."""
        results = self._results(evals, feval, output_margin)
        return "\t".join(
            [f"[{iteration}]", *(f"{name}-{metric}:{value:.17f}" for name, metric, value in results)]
        )

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        """A line with each metric on `data`."""
        return self.eval_set([(data, name)], iteration)

    # Prediction

    @raising(XGBoostError)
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
        """Predicts with all rounds, even after early stopping, unless `iteration_range` picks some.

        With `strict_shape`, there is an axis for the outputs even if there is only one.
        """
        kind = only_kind(
            output_margin=output_margin,
            pred_leaf=pred_leaf,
            pred_contribs=pred_contribs,
            pred_interactions=pred_interactions,
        )
        if validate_features:
            self._notes.check_names(data)
        rows, values = self._notes.rows_of(data), self._values
        if approx_contribs:
            raise XGBoostError("Boskage lacks approx_contribs; leave it out, for exact values")
        if training and (values["rate_drop"] or values["one_drop"]):
            raise XGBoostError("Boskage drops trees only within a round; give train your objective as obj")
        learner = self._started
        rounds = within(learner.rounds, iteration_range)
        return predict(learner, rounds, rows, kind, values, strict_shape=strict_shape)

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
        """As `predict`, for a table that is not in a `DMatrix`. `predict_type` is `value` or `margin`."""
        matrix = BorrowingMatrix(data, missing=missing, base_margin=base_margin)
        return self.predict(
            matrix,
            output_margin=predict_type == "margin",
            validate_features=validate_features and matrix._names is not None,
            iteration_range=iteration_range,
            strict_shape=strict_shape,
        )

    def __getitem__(self, val: Any) -> "Booster":
        """A booster of one round or of a slice of them, with the same intercept."""
        part, learner = Booster(), self._started
        rounds = subscripted(learner.rounds, val)
        model = learner.select(rounds) if rounds.step == 1 else learner.model.select(rounds)
        part._begin(model, copy.deepcopy(self._params), replace(self._notes))
        part.set_attr(best_iteration=None, best_score=None)
        return part

    def __iter__(self) -> Iterator["Booster"]:
        return (self[at] for at in range(self.num_boosted_rounds()))

    # Files

    @raising(XGBoostError)
    def _document(self) -> Json:
        return to_document(self._model, self._values["objective"], self._notes.to_save(self._model))

    @raising(XGBoostError)
    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """The content of the model's file, as `ubj` or `json`."""
        if raw_format not in ("json", "ubj"):
            raise XGBoostError(f"raw_format is {raw_format!r}, but must be json or ubj")
        check_names(self._notes.names, raw_format)
        return bytearray(encode(self._document(), raw_format))

    @raising(XGBoostError)
    def save_model(self, fname: Path) -> None:
        """Writes a file that XGBoost loads too: JSON if its name ends in `.json`, and otherwise UBJSON."""
        path = os.path.expanduser(fname)
        _native.write_file(path, bytes(self.save_raw("json" if path.lower().endswith(".json") else "ubj")))

    @raising(XGBoostError)
    def load_model(self, fname: Path | bytearray) -> None:
        """Replaces the model by that of a file, or of its content."""
        content = (
            bytes(fname) if isinstance(fname, bytes | bytearray) else read_file(os.path.expanduser(fname))
        )
        model, params, notes = decode(content)
        self._begin(Model(_native.narrow(model.native)), self._params | params, notes)

    # Looking inside

    @raising(XGBoostError)
    def _columns(self, fmap: Path) -> list[_dumps.Column]:
        return _dumps.columns(self._model.columns, self._notes.names, self._notes.types, fmap)

    def _trees(self, fmap: Path) -> tuple[list[list[_dumps.Node]], list[int]]:
        """Each tree's nodes, and each tree's output."""
        ensemble, columns = self._document()["learner"]["gradient_booster"]["model"], self._columns(fmap)
        return [_dumps.read_nodes(tree, columns) for tree in ensemble["trees"]], ensemble["tree_info"]

    @raising(XGBoostError)
    def get_dump(self, fmap: Path = "", with_stats: bool = False, dump_format: str = "text") -> list[str]:
        """Each tree as `text`, `json` or `dot`. `fmap` is a file that names the columns."""
        forms = {"text": _dumps.as_text, "json": _dumps.as_json, "dot": _dumps.as_graph}
        form = choice("dump_format", dump_format, forms)
        return [form(nodes, bool(with_stats)) for nodes in self._trees(fmap)[0]]

    @raising(XGBoostError)
    def dump_model(
        self, fout: Path | IO[str], fmap: Path = "", with_stats: bool = False, dump_format: str = "text"
    ) -> None:
        """Writes what `get_dump` gives. It cannot be loaded."""
        text = _dumps.as_file(self.get_dump(fmap, with_stats, dump_format), dump_format)
        if isinstance(fout, str | os.PathLike):
            _native.write_file(os.path.expanduser(fout), text.encode())
        else:
            fout.write(text)

    def trees_to_dataframe(self, fmap: Path = "") -> Any:
        """A pandas data frame with a row for each node. A leaf's `Gain` is its value."""
        return _dumps.as_frame(*self._trees(fmap))

    def get_score(self, fmap: Path = "", importance_type: str = "weight") -> dict[str, float]:
        """By column, the number of splits (`weight`), or their mean or total `gain` or `cover`."""
        columns, model = self._columns(fmap), self._model
        scores, counts = importances(model, importance_type), importances(model, "weight")
        return {columns[at].name: float(scores[at]) for at in np.flatnonzero(counts)}

    def get_fscore(self, fmap: Path = "") -> dict[str, float]:
        """The number of splits on each column that has any."""
        return self.get_score(fmap)

    def get_split_value_histogram(
        self, feature: str, fmap: Path = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """For each bin of the thresholds on a column that is not empty, its upper end and its count."""
        return threshold_table(_dumps.thresholds(self._trees(fmap)[0], feature), bins, as_pandas=as_pandas)
