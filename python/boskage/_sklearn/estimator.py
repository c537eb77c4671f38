"""What the estimators in scikit-learn's manner have in common."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.dataset import Dataset, FurtherDataset, warn_of_leaks
from boskage._data.indexes import check_index
from boskage._data.tables import has_labels_other_than_text, has_names, known_labels, to_table
from boskage._errors import DataError, ModelFileError, ParameterError, warn, within
from boskage._model.booster import Booster, Format, Path, load
from boskage._sklearn import objectives
from boskage._sklearn.conventions import (
    BESIDE_PARAMETERS,
    check_fitted,
    check_has_labels,
    check_width,
    refusing_foreign_arguments,
    seed_from,
    translated,
)
from boskage._sklearn.parameters import NAMES, Parameters
from boskage._training.checkpoints import CheckpointFiles
from boskage._training.loop import checked_callbacks, to_booster
from boskage._training.params import own_names, take_schedule
from boskage._training.train import train

# A worker's peers, and the stretches of the whole table that it holds.
Place = tuple[_native.Cluster, list[tuple[int, int]]]
_Self = TypeVar("_Self", bound="Estimator")


class Estimator(Parameters):
    """A subclass lists its objectives, and says how it reads labels (`_dataset`) and predicts."""

    _KIND: str

    @refusing_foreign_arguments
    def fit(
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
        init_model: Any = None,
    ) -> _Self:
        """Trains on `X` and `y`, which may be anything that `Dataset` takes.

        If `X_val` and `y_val` are given, they are measured after every round, and the results are in
        `booster_.history["valid"]`. Without them, early stopping holds out `validation_fraction` of
        the rows. The rounds are added to a copy of any `init_model`: a fitted estimator, a `Booster`
        or a file. Its parameters hold wherever the estimator's are unset. If Ctrl-C or an exception ends
        training, the estimator is fitted with the rounds that were finished.
        """
        rows = {"X": X, "y": y, "weight": sample_weight, "offset": offset}
        held_out = {"X": X_val, "y": y_val, "weight": sample_weight_val, "offset": offset_val}
        return self._fit(rows, held_out, init_model)

    def _fit(self: _Self, rows: dict[str, Any], held_out: dict[str, Any], init_model: Any) -> _Self:
        """`rows` and `held_out` are arguments of `Dataset`."""
        is_validated = self._check_sets(rows, held_out)
        params = self._fit_params(is_validated=is_validated)
        earlier = None if init_model is None else to_booster(init_model)
        objective = self._objective_for(params, earlier)
        data, evals = self._dataset(objective, **rows, categorical=self.categorical), {}
        if is_validated:
            with within("validation data"):
                evals["valid"] = self._dataset(objective, **held_out)
        # Choosing parameters trains too, so a checkpoint that cannot be written is refused first.
        saved = CheckpointFiles(checked_callbacks(self.callbacks)).saved
        self._choose(params, data, earlier, saved=saved)
        fit = partial(train, params, data, evals=evals, callbacks=self.callbacks, init_model=earlier)
        return self._fit_by(fit, rows)

    def _fit_by(self: _Self, fit: Callable[[], Booster], rows: dict[str, Any]) -> _Self:
        """Takes the model that `fit` trains on `rows` or, if that raises, the rounds that it finished."""
        try:
            booster = fit()
        except BaseException as error:
            if isinstance(finished := getattr(error, "booster", None), Booster):
                self._adopt_fit(finished, rows)
            raise
        self._adopt_fit(booster, rows)
        return self

    def _check_sets(self, rows: dict[str, Any], held_out: dict[str, Any]) -> bool:
        """Whether there are rows to validate on."""
        check_has_labels(self, rows["y"])
        is_validated = any(part is not None for part in held_out.values())
        if is_validated and (held_out["X"] is None or held_out["y"] is None):
            raise DataError("X_val and y_val must be given together, and the other _val arguments need them")
        warn_of_leaks(rows["X"], rows["y"])
        check_index(**rows)
        with within("validation data"):
            check_index(**held_out)
        return is_validated

    def _fit_params(self, *, is_validated: bool) -> dict[str, Any]:
        params = self._params()
        stopping = {name: params.get(name) for name in ("early_stopping_rounds", "validation_fraction")}
        params.pop("validation_fraction", None)
        if fraction := _native.hold_out_fraction(stopping, has_validation_set=is_validated):
            params["validation_fraction"] = fraction
        return params

    def _params(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in NAMES}
        params = own_names(given | {"random_state": seed_from(self.random_state)})
        objective = params.get("objective", "custom")
        if isinstance(objective, str) and objective not in (*objectives.taken_by(self._KIND), "custom"):
            suited = ", ".join(objectives.taken_by(self._KIND))
            raise ParameterError(
                f"objective is {self.objective!r}, but a {type(self).__name__} takes {suited}"
            )
        return params

    def _dataset(self, objective: Any, X: Any, y: Any, **others: Any) -> Dataset:
        return FurtherDataset(X, y, **others)

    def _choose(
        self,
        params: dict[str, Any],
        data: Dataset,
        init_model: Booster | None,
        shard: Place | None = None,
        saved: tuple[str, bytes] | None = None,
    ) -> None:
        """Adds to `params` what the user left unset, by the rows of every `shard`."""
        params["objective"] = self._objective_for(params, init_model) or _native.infer_objective(
            {"classes": params.get("classes")}, data._native, self._KIND, shard
        )
        if self._KIND == "ranker" and callable(params["objective"]):
            params.setdefault("metric", "ndcg")
        plain = {**params, "metric": None}
        take_schedule(plain)
        if callable(plain.get("objective")):
            plain["objective"] = "custom"
        earlier = None if init_model is None else init_model._native
        chosen = _native.choose_params(plain, data._native, earlier, shard, saved)
        # Of the time limit, what is left.
        params |= {
            name: value for name, value in chosen.items() if name not in params or name == "time_limit"
        }

    def _objective_for(self, params: dict[str, Any], init_model: Booster | None) -> Any:
        """The one that was asked for, or else that of the model to build on; `None` if it is still open."""
        if "objective" not in params and init_model is not None and self._suits(init_model):
            return init_model._objective
        return params.get("objective")

    @classmethod
    def _suits(cls, booster: Booster) -> bool:
        return booster._native.suits(cls._KIND)

    def set_params(self: _Self, **params: Any) -> _Self:
        """Sets parameters, by their own names or by XGBoost's or LightGBM's.

        Those that a subclass adds are taken too, and `a__b` sets the parameter `b` of its parameter `a`.
        """
        own = {*NAMES, *BESIDE_PARAMETERS}
        added = set() if params.keys() <= own else self.get_params(deep=False).keys() - own
        ours, theirs, nested = {}, {}, defaultdict[str, dict[str, Any]](dict)
        for name, value in params.items():
            outer, _, inner = name.partition("__")
            if name in added:
                theirs[name] = value
            elif inner and outer in own | added:
                nested[outer][inner] = value
            else:
                ours[name] = value
        for name, value in ((ours if ours.keys() <= own else translated(ours)) | theirs).items():
            setattr(self, name, value)
        for name, inner_params in nested.items():
            part = getattr(self, name)
            if not hasattr(part, "set_params"):
                raise ParameterError(f"{name} is {part!r}, which has no parameters of its own to set")
            part.set_params(**inner_params)
        return self

    def _adopt_fit(self, booster: Booster, rows: dict[str, Any]) -> None:
        """Takes a model that was trained on `rows`."""
        self._adopt(booster, rows["y"])
        # scikit-learn has names only where all were text, and warns if an estimator claims others.
        if has_labels_other_than_text(rows["X"]):
            self.__dict__.pop("feature_names_in_", None)

    def _adopt(self, booster: Booster, y: Any = None) -> None:
        self.booster_ = booster
        self.n_features_in_ = booster._native.features()
        self.__dict__.pop("feature_names_in_", None)
        if booster.feature_names is not None:
            self.feature_names_in_ = np.array(booster.feature_names, dtype=object)

    def _fitted(self, X: Any = None) -> Booster:
        """The model, which is about to be used on `X`."""
        check_fitted(self, "booster_")
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2 and not hasattr(X, "columns"):
            check_width(self, shape[1])
        return self.booster_

    def _check_names(self, X: Any, role: str = "X") -> None:
        """Warns if only one side has names, in the words that filters for scikit-learn's warnings match.

        It is called once `X` has been read, so that what is no table gets its error alone.
        """
        if X is None:
            return
        if "feature_names_in_" in vars(self):
            if has_names(X):
                return self._check_has_all_columns(X)
            # Lazy prediction learns the shape of its answer from a matrix of no rows.
            if (len(X) if isinstance(X, list) else getattr(X, "shape", (1,))[0]) == 0:
                return
            has, fitted = "does not have valid", "with"
        elif self.booster_._names is None and has_names(X) and not has_labels_other_than_text(X):
            has, fitted = "has", "without"
        else:
            return
        warn(
            f"{role} {has} feature names, but {type(self).__name__} was fitted {fitted} feature names; "
            "columns are matched by position"
        )

    def _check_has_all_columns(self, X: Any) -> None:
        """As scikit-learn asks of an estimator, though the booster needs only those that its trees use."""
        labels = known_labels(X)
        if (given := set(labels)) and not given.issuperset(self.booster_._names or ()):
            self.booster_._native.check_names(list(dict.fromkeys(map(str, labels))))

    def _predict(self, X: Any, offset: Any, output: Any = "value") -> NDArray[np.float64]:
        predicted = self._fitted(X).predict(X, output, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        return predicted

    def _measure(self, metric: str, X: Any, y: Any, **others: Any) -> float:
        booster = self._fitted(X)
        check_index(X, y=y, **others)
        data = self._dataset(booster._objective, to_table(X, booster.feature_names), y, **others)
        self._check_names(X)
        return booster.evaluate(data, metric, n_jobs=self.n_jobs)[metric]

    def explain(
        self, X: Any, interactions: bool = False, background: Any = None, *, offset: Any = None
    ) -> NDArray[np.float64]:
        """Exact SHAP values of the margins, with the bias last. See `Booster.explain`.

        They come in the model's order of columns, which need not be that of `X`. With two classes, they
        are those of the second, `classes_[1]`.
        """
        values = self._fitted(X).explain(X, interactions, background, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        self._check_names(background, "background")
        return values

    def shap_explanation(self, X: Any, background: Any = None, *, offset: Any = None) -> Any:
        """What `explain` gives, as a `shap.Explanation` with names and values, for that package's plots."""
        explanation = self._fitted(X).shap_explanation(X, background, offset=offset, n_jobs=self.n_jobs)
        self._check_names(X)
        self._check_names(background, "background")
        return explanation

    @property
    def best_rounds_(self) -> int:
        """How many rounds predict: those that scored best under early stopping, or else all."""
        return self._fitted().best_rounds

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the total gain."""
        gains = self._fitted().importance("gain")
        return gains / (gains.sum() or 1.0)

    def save(self, path: Path, format: Format | None = None) -> None:
        """Writes the model to a file, as `Booster.save` does."""
        self._fitted().save(path, format)

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        """A fitted estimator, from any file that `boskage.load` reads, with the model's parameters."""
        booster = load(path)
        cls._check_loaded(booster, path)
        names = booster.feature_names
        categorical = [names[at] if names else at for at in booster._native.categorical()]
        estimator = cls(**booster.params, categorical=categorical or None)
        estimator._adopt(booster)
        return estimator

    @classmethod
    def _check_loaded(cls, booster: Booster, path: Path) -> None:
        if not cls._suits(booster):
            raise ModelFileError(
                f"{path} holds a {booster._objective} model, which is no {cls.__name__}; "
                "open it with boskage.load"
            )

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks the parameters that were added since.
        self.__dict__.update({**vars(Parameters()), **state})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.target_tags.required = True
        return tags
