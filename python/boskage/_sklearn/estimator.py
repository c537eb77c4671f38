"""The base class of `Classifier`, `Regressor` and `Ranker`."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.column_names import column_names, has_names, has_non_text_names
from boskage._data.dataset import Dataset, DatasetArguments, TransientDataset
from boskage._data.indexes import check_index
from boskage._data.mistakes import warn_of_leaks
from boskage._data.tables import to_table
from boskage._errors import DataError, ModelFileError, ParameterError, warn, within_validation_data
from boskage._model.booster import Booster, Dialect, Format, Path, load
from boskage._model.review import Direction, Drift
from boskage._model.shape_functions import ShapeFunctions
from boskage._sklearn import objectives
from boskage._sklearn.aliases import EXTRA_ARGUMENTS, refuses_foreign_arguments, resolve_aliases
from boskage._sklearn.conventions import check_fitted, check_has_labels, check_width, seed_from
from boskage._sklearn.parameters import NAMES, Parameters
from boskage._training.callbacks import open_checkpoints, to_callback_list
from boskage._training.checkpoint_files import SavedFile
from boskage._training.choices import PilotScore, choose_params, refuse_in_blend
from boskage._training.loop import load_init_model
from boskage._training.params import own_names
from boskage._training.progress import show_note
from boskage._training.stepwise import ShardLocation
from boskage._training.train import train

_Self = TypeVar("_Self", bound="Estimator")
# The parameters whose default is "auto", each with the value that turns it off.
_NO_AUTO_COLUMNS: dict[str, Any] = {"time_column": None, "calendar": [], "text": []}


class Estimator(Parameters):
    """A subclass sets `_KIND`, converts its labels in `_make_dataset`, and adds `predict` and `score`."""

    # "classifier", "regressor" or "ranker". The native code knows which objectives each one takes.
    _KIND: ClassVar[str]

    @refuses_foreign_arguments
    def fit(
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        group: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        init_model: Any = None,
    ) -> _Self:
        """Trains the model, and returns the estimator.

        If Ctrl-C or an exception ends training, the estimator is fitted with the rounds that were finished.
        Under `effort="high"`, it is fitted with the best blend so far.

        Parameters
        ----------
        X, y, sample_weight, offset
            The training set. Each may be anything that `Dataset` takes.
        group
            An id for each row, such as its customer's. No id is then on both sides of a fold or a hold-out.
            If the ids are a column of `X`, name it as `group_column` instead.
        X_val, y_val, sample_weight_val, offset_val
            A validation set. It is measured after every round, into `booster_.history["valid"]`. Without
            one, early stopping holds out `validation_fraction` of the training rows.
        init_model
            A fitted estimator, a `Booster` or a model file to continue training from. It is not changed.
            The parameters that this estimator leaves unset are inherited from it.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Regressor(early_stopping_rounds=5)
        >>> model = model.fit([[1], [2], [3], [4]], [1, 1, 5, 5], X_val=[[0], [9]], y_val=[2, 4])
        >>> model.booster_.rounds - model.best_rounds_
        5
        """
        training = {"X": X, "y": y, "weight": sample_weight, "group": group, "offset": offset}
        validation = {"X": X_val, "y": y_val, "weight": sample_weight_val, "offset": offset_val}
        return self._fit(training, validation, init_model)

    def explain(
        self,
        X: Any,
        interactions: bool = False,
        background: Any = None,
        *,
        derived: bool = False,
        offset: Any = None,
    ) -> NDArray[np.float64]:
        """Computes exact SHAP values of the margins, with the bias last. See `Booster.explain`.

        The values are in the model's order of columns, which need not be that of `X`. With two classes, they
        are for the second, `classes_[1]`.

        Examples
        --------
        >>> import boskage as bk
        >>> model = bk.Regressor().fit([[40], [40], [90], [90]], [100, 100, 300, 300])
        >>> model.explain([[90]]).round()  # the feature and the bias
        array([[100., 200.]])
        """
        booster = self._fitted_booster(X)
        values = booster.explain(
            X, interactions, background, derived=derived, offset=offset, n_jobs=self.n_jobs
        )
        self._check_names(X)
        self._check_names(background, "background")
        return values

    def shap_explanation(self, X: Any, background: Any = None, *, offset: Any = None) -> Any:
        """Like `explain`, but returns a `shap.Explanation`, for the plots of the package `shap`."""
        booster = self._fitted_booster(X)
        explanation = booster.shap_explanation(X, background, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        self._check_names(background, "background")
        return explanation

    def reasons(
        self, X: Any, top: int = 4, *, direction: Direction = "both", offset: Any = None
    ) -> list[list[dict[str, Any]]]:
        """For each row, the columns that weigh most in its prediction. See `Booster.reasons`."""
        reasons = self._fitted_booster(X).reasons(
            X, top, direction=direction, offset=offset, n_jobs=self.n_jobs
        )
        self._check_names(X)
        return reasons

    def shape_functions(self) -> ShapeFunctions:
        """The exact tables of a model with a `max_interaction` of 1 or 2. See `ShapeFunctions`."""
        return self._fitted_booster().shape_functions()

    def drift(self, X: Any, *, threshold: float | None = None, offset: Any = None) -> Drift:
        """Which columns of `X` have moved since training, the most harmful first. See `Booster.drift`."""
        drift = self._fitted_booster(X).drift(X, threshold=threshold, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return drift

    @property
    def metadata(self) -> dict[str, str]:
        """The text that was given to `save`, if the model was loaded from that file."""
        return self._fitted_booster().metadata

    @property
    def best_rounds_(self) -> int:
        """The number of rounds that predictions use: the best under early stopping, or else all."""
        return self._fitted_booster().best_rounds

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's fraction of the total gain."""
        gains = self._fitted_booster().importance("gain")
        return gains / (gains.sum() or 1.0)

    @property
    def out_of_fold_(self) -> NDArray[np.float64] | None:
        """The predictions behind `cv_score_`, shaped as `Booster.predict` does, or `None` without it.

        Each training row has that of the pilot's fold that held it out, or NaN if none did.
        """
        self._fitted_booster()
        out_of_fold: NDArray[np.float64] | None = vars(self).get("_out_of_fold")
        if out_of_fold is None and vars(self).get("cv_score_") is not None:
            raise AttributeError(
                "out_of_fold_ has a value for each training row, so it is not kept in a pickle or a copy, "
                "and not fetched from a cluster"
            )
        return out_of_fold

    def save(
        self,
        path: Path,
        format: Format | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        dialect: Dialect | None = None,
        table: str | Sequence[str] | None = None,
    ) -> None:
        """Writes the model to a file. See `Booster.save`."""
        self._fitted_booster().save(path, format, metadata=metadata, dialect=dialect, table=table)

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        """Returns a fitted estimator with the model's parameters, from any file that `boskage.load` reads.

        Examples
        --------
        >>> import boskage as bk
        >>> bk.Regressor(max_depth=3).fit([[1], [2]], [10, 20]).save("model.bsk")
        >>> bk.Regressor.load("model.bsk").max_depth
        3
        """
        booster = load(path)
        cls._check_loaded(booster, path)
        names = booster.feature_names
        categorical = [names[column] if names else column for column in booster._native.categorical()]
        estimator = cls(**(_NO_AUTO_COLUMNS | booster.params), categorical=categorical or None)
        estimator._set_booster(booster)
        return estimator

    def set_params(self: _Self, **params: Any) -> _Self:
        """Sets parameters by Boskage's, XGBoost's or LightGBM's names, and returns the estimator.

        It also sets the parameters that a subclass adds, and `a__b` sets the parameter `b` of `a`.

        Examples
        --------
        >>> import boskage as bk
        >>> bk.Regressor().set_params(eta=0.05).learning_rate
        0.05
        """
        own = {*NAMES, *EXTRA_ARGUMENTS}
        added_by_subclass = set() if params.keys() <= own else self.get_params(deep=False).keys() - own
        own_or_aliases, of_subclass = {}, {}
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, value in params.items():
            outer, _, inner = name.partition("__")
            if name in added_by_subclass:
                of_subclass[name] = value
            elif inner and outer in own | added_by_subclass:
                nested[outer][inner] = value
            else:
                own_or_aliases[name] = value
        resolved = own_or_aliases if own_or_aliases.keys() <= own else resolve_aliases(own_or_aliases)
        for name, value in (resolved | of_subclass).items():
            setattr(self, name, value)
        for name, inner_params in nested.items():
            part = getattr(self, name)
            if not hasattr(part, "set_params"):
                raise ParameterError(f"{name} is {part!r}, which has no parameters of its own to set")
            part.set_params(**inner_params)
        return self

    # Fitting. The estimators for Dask and Spark run the same steps, some of them on their workers.

    def _fit(self: _Self, training: DatasetArguments, validation: DatasetArguments, init_model: Any) -> _Self:
        has_validation_set = self._check_sets(training, validation)
        params = self._training_params(has_validation_set=has_validation_set)
        init_model = load_init_model(init_model)
        objective = self._requested_objective(params, init_model)
        data = self._make_dataset(objective, **training, categorical=self.categorical)
        evals = {}
        if has_validation_set:
            refuse_in_blend(params, "a validation set")
            with within_validation_data():
                evals["valid"] = self._make_dataset(objective, **validation)
        # Choosing the parameters trains too, so a checkpoint that cannot be written is refused before that.
        checkpoints = open_checkpoints(to_callback_list(self.callbacks))
        if checkpoints:
            refuse_in_blend(params, "a checkpoint")
        params, pilot = self._choose_params(params, data, init_model, saved=checkpoints.saved)
        run = partial(train, params, data, evals=evals, callbacks=self.callbacks, init_model=init_model)
        return self._run_fit(run, training, pilot)

    def _check_sets(self, training: DatasetArguments, validation: DatasetArguments) -> bool:
        """Returns whether there is a validation set."""
        check_has_labels(self, training["y"])
        has_validation_set = any(argument is not None for argument in validation.values())
        if has_validation_set and (validation["X"] is None or validation["y"] is None):
            raise DataError("X_val and y_val must be given together, and the other _val arguments need them")
        warn_of_leaks(training["X"], training["y"])
        check_index(**training)
        with within_validation_data():
            check_index(**validation)
        return has_validation_set

    def _training_params(self, *, has_validation_set: bool) -> dict[str, Any]:
        """The parameters that the user has set, as `train` takes them."""
        attributes = {name: getattr(self, name) for name in NAMES}
        params = own_names(
            attributes | self._column_params() | {"random_state": seed_from(self.random_state)}
        )
        objective, allowed = params.get("objective"), objectives.taken_by(self._KIND)
        if isinstance(objective, str) and objective not in (*allowed, "custom"):
            raise ParameterError(
                f"objective is {self.objective!r}, but a {type(self).__name__} takes {', '.join(allowed)}"
            )
        # `train` holds out rows whenever `validation_fraction` is set, but an estimator only if it must.
        early_stopping = {
            "early_stopping_rounds": params.get("early_stopping_rounds"),
            "validation_fraction": params.pop("validation_fraction", None),
        }
        if fraction := _native.hold_out_fraction(early_stopping, has_validation_set=has_validation_set):
            params["validation_fraction"] = fraction
        return params

    def _column_params(self) -> dict[str, Any]:
        """Those whose default is "auto". The native code takes them for that when they are unset."""

        def native_value(value: Any) -> Any:
            if value is None:
                return []
            return None if isinstance(value, str) and value == "auto" else value

        return {name: native_value(getattr(self, name)) for name in _NO_AUTO_COLUMNS}

    def _requested_objective(self, params: dict[str, Any], init_model: Booster | None) -> Any:
        """The objective in `params`, or else that of the initial model. `None` leaves it to be inferred."""
        if "objective" not in params and init_model is not None and self._suits(init_model):
            return init_model._objective
        return params.get("objective")

    def _make_dataset(self, objective: Any, X: Any, y: Any, **arguments: Any) -> Dataset:
        return TransientDataset(X, y, **arguments)

    def _choose_params(
        self,
        params: dict[str, Any],
        data: Dataset,
        init_model: Booster | None,
        *,
        shard: ShardLocation | None = None,
        saved: SavedFile | None = None,
    ) -> tuple[dict[str, Any], PilotScore]:
        """`params`, plus the objective and the other unset parameters as chosen from every shard's rows."""
        objective = self._requested_objective(params, init_model)
        if objective is None:
            classes = {"classes": params.get("classes")}
            objective = _native.infer_objective(classes, data._native, self._KIND, shard)
        return choose_params(params | {"objective": objective}, data, init_model, shard, saved)

    def _run_fit(
        self: _Self, run: Callable[[], Booster], training: DatasetArguments, pilot: PilotScore
    ) -> _Self:
        """Takes the model that `run` returns or, if it raises, the rounds that it has finished."""
        try:
            if pilot.interrupt is not None:
                raise pilot.interrupt
            booster = run()
        except BaseException as error:
            if pilot.blend_of_folds is not None:
                vars(error)["booster"] = pilot.blend_of_folds
            if isinstance(finished := getattr(error, "booster", None), Booster):
                self._set_booster(finished, training["X"], training["y"])
            raise
        self._set_booster(booster, training["X"], training["y"])
        self.cv_score_, self._out_of_fold = pilot.cv_score, pilot.out_of_fold
        given = self._column_params() | {"ignored_features": self.ignored_features}
        has_group_ids = training.get("group") is not None
        self.validation_, is_random = _native.validation_note(given, booster._native, has_group_ids)
        if not is_random:
            show_note(self.validation_, self.verbose)
        return self

    def _set_booster(self, booster: Booster, X: Any = None, y: Any = None) -> None:
        """Sets the fitted attributes. `X` and `y` are the training set, unless the model was loaded."""
        self.booster_ = booster
        self.cv_score_ = self._out_of_fold = None
        self.n_features_in_ = booster._native.features()
        self.__dict__.pop("feature_names_in_", None)
        # scikit-learn records names only if all are text, and warns if an estimator claims others.
        if booster.feature_names is not None and not has_non_text_names(X):
            self.feature_names_in_ = np.array(booster.feature_names, dtype=object)

    @classmethod
    def _suits(cls, booster: Booster) -> bool:
        return booster._native.suits(cls._KIND)

    @classmethod
    def _check_loaded(cls, booster: Booster, path: Path) -> None:
        if not cls._suits(booster):
            raise ModelFileError(
                f"{path} holds a {booster._objective} model, which is no {cls.__name__}; "
                "open it with boskage.load"
            )

    # Using the fitted model.

    def _fitted_booster(self, X: Any = None) -> Booster:
        """The model, after checking that it can be used on `X` if that is a matrix."""
        check_fitted(self, "booster_")
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2 and not hasattr(X, "columns"):
            check_width(self, shape[1])
        return self.booster_

    def _predict(self, X: Any, offset: Any, output: Any = "value") -> NDArray[np.float64]:
        predictions = self._fitted_booster(X).predict(X, output, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return predictions

    def _evaluate(self, metric: str, X: Any, y: Any, **arguments: Any) -> float:
        return self._fitted_booster(X).evaluate(
            self._held_out(X, y, **arguments), metric, n_jobs=self.n_jobs
        )[metric]

    def _held_out(self, X: Any, y: Any, **arguments: Any) -> Dataset:
        """Labelled rows for the fitted model."""
        booster = self._fitted_booster(X)
        check_index(X, y=y, **arguments)
        data = self._make_dataset(booster._objective, to_table(X, booster.feature_names), y, **arguments)
        self._check_names(X)
        return data

    def _replace_model(self, native: _native.Booster) -> None:
        """Keeps the history."""
        history = self.booster_.history
        self.booster_ = Booster._wrap(native)
        self.booster_.history = history

    def _check_names(self, X: Any, argument: str = "X") -> None:
        """Compares the column names of `X` with those of training, as scikit-learn's estimators do.

        Call it after `X` has been read, so that something that is no table gets only that error.
        """
        if X is None:
            return
        if "feature_names_in_" in vars(self):
            if has_names(X):
                self._check_has_all_columns(X)
            # Lazy prediction finds the shape of its result from an unnamed matrix without rows.
            elif (len(X) if isinstance(X, list) else getattr(X, "shape", (1,))[0]) != 0:
                self._warn_of_names(f"{argument} does not have valid", fitted="with")
        elif self.booster_._names is None and has_names(X) and not has_non_text_names(X):
            self._warn_of_names(f"{argument} has", fitted="without")

    def _check_has_all_columns(self, X: Any) -> None:
        """scikit-learn requires all columns of training, although the booster needs only those it uses.

        The exception is the `group_column`, because a new row may have no group yet.
        """
        names = column_names(X)
        if (present := set(names)) and not present.issuperset(self.booster_._names or ()):
            group = self.booster_.params.get("group_column")
            optional = [self.feature_names_in_[group]] if isinstance(group, int) else [group] if group else []
            self.booster_._native.check_names(list(dict.fromkeys(map(str, [*names, *optional]))))

    def _warn_of_names(self, subject: str, *, fitted: str) -> None:
        # The wording is scikit-learn's, so that filters for its warnings match.
        warn(
            f"{subject} feature names, but {type(self).__name__} was fitted {fitted} feature names; "
            "columns are matched by position"
        )

    def __getstate__(self) -> dict[str, Any]:
        # A pickle is shared as a model is, and so must say nothing about single training rows.
        return {name: value for name, value in vars(self).items() if name != "_out_of_fold"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks the parameters that were added since.
        self.__dict__.update(vars(Parameters()) | state)

    def _more_tags(self) -> dict[str, Any]:
        """What scikit-learn read before 1.6."""
        return {"allow_nan": True, "requires_y": True, "X_types": ["2darray", "sparse", "string"]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags
