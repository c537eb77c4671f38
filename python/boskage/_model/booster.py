"""A trained model."""

import json
import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from numbers import Real
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import is_sparse
from boskage._data.dataset import Dataset, require_dataset
from boskage._data.device_arrays import to_output_array
from boskage._data.indexes import check_index
from boskage._errors import DataError, ParameterError, within
from boskage._extras import require
from boskage._model.node_frame import node_frame
from boskage._model.review import ReviewMethods
from boskage._model.shap import explanation_fields, sparse_values
from boskage._model.uncertainty import UncertaintyMethods

Path = str | os.PathLike[str]
Format = Literal["boskage", "xgboost", "lightgbm", "onnx", "sql", "c"]
Dialect = Literal["duckdb", "postgresql", "sqlite"]
# For each evaluation set and metric, a value for each round.
History = dict[str, dict[str, list[float]]]


class Booster(UncertaintyMethods, ReviewMethods):
    """A trained model, from `train` or `load`. Any number of threads may predict with it at once.

    Attributes
    ----------
    history
        Each metric on each evaluation set after every round: `{"valid": {"logloss": [...]}}`.
        Pickles keep it, but model files do not.

    Examples
    --------
    >>> import boskage as bk
    >>> data = bk.Dataset({"area": [40, 55, 90, 120]}, [110, 150, 260, 330])
    >>> booster = bk.train({}, data, 200)
    >>> booster
    <boskage.Booster of 200 rounds on 1 columns>
    >>> booster.predict({"area": 90}).round()
    array([260.])
    """

    __module__ = "boskage"
    history: History

    def __init__(self) -> None:
        raise TypeError("a Booster comes from boskage.train, boskage.load or Booster.from_bytes")

    def predict(
        self,
        X: Any,
        output: Literal["value", "margin", "leaf"] = "value",
        *,
        rounds: int | None = None,
        offset: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
        out: Any = None,
        early_stop_margin: float | None = None,
        early_stop_freq: int = 10,
    ) -> NDArray[Any]:
        """Predicts for each row of `X`.

        Parameters
        ----------
        X
            Any table that `Dataset` takes. If both it and the model have column names, columns are matched
            by name, and only those that the trees use are needed. Dates may be ISO 8601 text. A single row
            is fastest as a float array of shape `(1, F)`, a list of one list, or a dictionary of values.
        output
            `"value"` is the prediction, which for a classifier is probabilities. `"margin"` is the raw score
            before the link function. `"leaf"` is the index of the node that the row reaches in each tree.
        rounds
            The number of rounds to use. The default is `best_rounds`.
        offset
            Added to the margins: an array, or one number for all rows. A model that was trained with
            offsets needs them.
        device
            Such as `"cpu"`, `"gpu"` or `"cuda:1"`. The default is where `X` is. The results are the same.
        n_jobs
            The number of threads. By default it depends on the size of the job.
        out
            A contiguous float64 array on a GPU, with the shape of the result. It is filled and returned,
            which avoids a copy to the host.
        early_stop_margin, early_stop_freq
            For a classifier on the CPU: a row takes no more trees once its best class leads the next by more
            than this margin, which is checked every so many rounds. It matches LightGBM's `pred_early_stop`.
            A full prediction is usually faster.

        Returns
        -------
        numpy.ndarray
            The shape is `(n,)` for one output and `(n, K)` for several. A binary classifier has one output,
            which is for the second class, `classes[1]`.

        Examples
        --------
        >>> import boskage as bk
        >>> data = bk.Dataset([[1], [2], [7], [8]], [0, 0, 1, 1])
        >>> booster = bk.train({"objective": "logistic"}, data)
        >>> booster.predict([[0], [9]]).round()
        array([0., 1.])
        >>> booster.predict([[0], [9]], "leaf", rounds=3).shape
        (2, 3)
        """
        is_plain = rounds is None and offset is None and early_stop_margin is None
        if is_plain and device is None and out is None and n_jobs in (None, 1):
            single_row = self._native.predict_row(X, output)
            if single_row is not None:
                return single_row
        table = self._to_table(X)
        options = self._options(X, table, rounds=rounds, offset=offset, device=device, n_jobs=n_jobs)
        if early_stop_margin is not None:
            options["early_stop"] = early_stop_margin, max(early_stop_freq, 0)
        if out is not None:
            self._native.predict_into(table, str(output), options, to_output_array(out))
            return cast(NDArray[Any], out)
        values, width = self._native.predict(table, str(output), options)
        if output == "leaf":
            return values.reshape(table.shape[0], width).astype(np.int32)
        return values if width == 1 else values.reshape(table.shape[0], width)

    def explain(
        self,
        X: Any,
        interactions: bool = False,
        background: Any = None,
        *,
        derived: bool = False,
        rounds: int | None = None,
        offset: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> NDArray[np.float64]:
        """Computes exact SHAP values of the margins, by TreeSHAP.

        The arguments that are not listed are as for `predict`.

        Parameters
        ----------
        interactions
            Whether to compute SHAP interaction values, which adds an axis of length `F + 1`.
        background
            A table to compute interventional values against. By default the values are path-dependent, and
            use the cover of the training rows.
        derived
            Whether each of the `derived_feature_names` gets a value. By default, the values of the features
            that are derived from dates and text go to their columns.

        Returns
        -------
        numpy.ndarray
            The shape is `(n, F + 1)` for one output and `(n, K, F + 1)` for several. The features are in the
            order of `feature_names`, whatever their order in `X`. The last value is the bias, which includes
            any offset. Together they add up to the margin, which for two classes is that of `classes[1]`.

        Examples
        --------
        >>> import boskage as bk
        >>> flats = {"area": [40, 40, 90, 90], "floor": [1, 1, 1, 1]}
        >>> booster = bk.train({}, bk.Dataset(flats, [100, 100, 300, 300]))
        >>> booster.explain({"area": 90, "floor": 1}).round()  # area, floor and the bias
        array([[100.,   0., 200.]])
        """
        table = self._to_table(X)
        options = self._options(X, table, rounds=rounds, offset=offset, device=device, n_jobs=n_jobs)
        with within("background"):
            background_table = None if background is None else self._to_table(background)
        values, shape = self._native.explain(
            table,
            options,
            interactions=bool(interactions),
            derived=bool(derived),
            background=background_table,
        )
        has_one_output = shape[1] == 1
        return values.reshape(shape)[:, 0] if has_one_output else values.reshape(shape)

    def explain_sparse(
        self, X: Any, *, rounds: int | None = None, device: str | None = None, n_jobs: int | None = None
    ) -> list[Any]:
        """Like `explain`, for a SciPy sparse matrix whose SHAP values would not fit in memory as an array.

        Returns a CSR matrix of the shape `(n, F + 1)` for each output.

        Examples
        --------
        >>> import boskage as bk, scipy.sparse
        >>> X = scipy.sparse.csr_matrix([[0, 0], [0, 0], [0, 5], [0, 5]])
        >>> booster = bk.train({}, bk.Dataset(X, [100, 100, 300, 300]))
        >>> booster.explain_sparse(X[3])[0].toarray().round()
        array([[  0., 100., 200.]])
        """
        if not is_sparse(X):
            raise DataError(
                f"explain_sparse takes a SciPy sparse matrix, not {type(X).__name__}; use explain"
            )
        explain = partial(self.explain, rounds=rounds, device=device, n_jobs=n_jobs)
        return sparse_values(explain, X.tocsr(), self._native.outputs())

    def shap_explanation(
        self,
        X: Any,
        background: Any = None,
        *,
        rounds: int | None = None,
        offset: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> Any:
        """Like `explain`, but returns a `shap.Explanation`, for the plots of the package `shap`.

        Examples
        --------
        >>> import boskage as bk
        >>> flats = {"area": [40, 90], "town": ["Oslo", "Lima"]}
        >>> bk.train({}, bk.Dataset(flats, [100, 300])).shap_explanation(flats).feature_names
        ['area', 'town']
        """
        shap = require("shap", "shap_explanation")
        check_index(X, offset=offset)
        table = self._to_table(X, wanted=self._names)
        values = self.explain(
            table, background=background, rounds=rounds, offset=offset, device=device, n_jobs=n_jobs
        )
        header = json.loads(self._native.header_to_json())
        return shap.Explanation(**explanation_fields(values, self._native.feature_values(table), header))

    def evaluate(
        self, data: Dataset, metric: str | Sequence[str] | None = None, *, n_jobs: int | None = None
    ) -> dict[str, float]:
        """Computes metrics on `data`, as training would for an evaluation set.

        Parameters
        ----------
        data
            The rows and their labels.
        metric
            The name of a metric, or several. The default is the usual ones for the objective.
        n_jobs
            The number of threads.

        Examples
        --------
        >>> import boskage as bk
        >>> data = bk.Dataset([[1], [2], [7], [8]], [0, 0, 1, 1])
        >>> bk.train({"objective": "logistic"}, data).evaluate(data, ["auc", "error"])
        {'auc': 1.0, 'error': 0.0}
        """
        native_data = require_dataset(data)._unedited(n_jobs)
        return dict(self._native.evaluate(native_data, {"metric": metric, "n_jobs": n_jobs}))

    def refit(
        self, data: Dataset, decay: float = 0.9, *, device: str | None = None, n_jobs: int | None = None
    ) -> "Booster":
        """Returns a model with the same splits, whose leaf values are fitted to `data`.

        Each leaf becomes `decay * old + (1 - decay) * new`. A leaf that no row reaches is unchanged. The
        objective, the regularization and the constraints are those of this model.

        Examples
        --------
        >>> import boskage as bk
        >>> X = [[1], [2], [7], [8]]
        >>> last_year = bk.train({}, bk.Dataset(X, [10, 10, 50, 50]))
        >>> last_year.refit(bk.Dataset(X, [10, 10, 70, 70]), decay=0).predict([[8]]).round()
        array([70.])
        """
        if not isinstance(decay, Real):
            raise ParameterError(f"decay is {decay!r}, but must be from 0 to 1")
        native_data = require_dataset(data)._unedited(n_jobs)
        return self._wrap(self._native.refit(native_data, float(decay), {"device": device, "n_jobs": n_jobs}))

    def importance(
        self, kind: Literal["gain", "cover", "count"] = "gain", *, derived: bool = False
    ) -> NDArray[np.float64]:
        """The importance of each column: the total gain, the total cover or the number of its splits.

        With `derived`, it is that of each of the `derived_feature_names` instead.

        Examples
        --------
        >>> import boskage as bk
        >>> data = bk.Dataset({"area": [40, 90], "floor": [1, 1]}, [100, 300])
        >>> bk.train({}, data, 5).importance("count")
        array([5., 0.])
        """
        return self._native.importance(kind, derived=bool(derived))

    def to_json(self) -> str:
        """The columns, the parameters and every tree as JSON, for inspection. It cannot be loaded."""
        return self._native.to_json()

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each node of each tree.

        A row of data goes `left` if its `feature` is at most `threshold`, or is one of `categories`. A leaf
        adds its `value` to the margin `output`, and a list of values goes to consecutive margins from there.
        A linear leaf adds `intercept` plus `slopes` times the features, clamped to its range.

        Examples
        --------
        >>> import boskage as bk
        >>> nodes = bk.train({}, bk.Dataset({"area": [40, 90]}, [100, 300]), 1).to_frame()
        >>> nodes.feature.tolist(), nodes.depth.tolist()
        (['area', None, None], [0, 1, 1])
        """
        return node_frame(json.loads(self.to_json()))

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that the model was trained with, defaults included."""
        return self._native.params()

    @property
    def rounds(self) -> int:
        """The number of boosting rounds."""
        return self._native.rounds()

    @property
    def best_rounds(self) -> int:
        """The number of rounds that predictions use: the best under early stopping, or else all."""
        return self._native.best_rounds()

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if the training table had any."""
        return self._native.feature_names()

    @property
    def derived_feature_names(self) -> list[str]:
        """All that trees can split on: the columns, and then the features derived from dates and text.

        Examples
        --------
        >>> import boskage as bk
        >>> days = {"day": [f"2024-01-{day:02}" for day in range(1, 29)]}
        >>> is_weekend = [day % 7 in (6, 0) for day in range(1, 29)]
        >>> bk.train({"calendar": "day"}, bk.Dataset(days, is_weekend), 1).derived_feature_names
        ['day', 'weekday(day)']
        """
        return self._native.derived_feature_names()

    @property
    def classes(self) -> list[Any] | None:
        """A classifier's classes, in the order of its probabilities."""
        return self._native.classes()

    @property
    def metadata(self) -> dict[str, str]:
        """The text that was given to `save`, if the model was loaded from that file."""
        return self._native.metadata()

    def save(
        self,
        path: Path,
        format: Format | None = None,
        *,
        metadata: Mapping[str, str] | None = None,
        dialect: Dialect | None = None,
        table: str | Sequence[str] | None = None,
    ) -> None:
        """Writes the model to a file. If that fails, any old file is unchanged.

        Parameters
        ----------
        path
            The file. Without a `format`, a name that ends in .json, .ubj, .txt, .onnx, .sql or .c is an
            error.
        format
            The default is Boskage's own. If another format cannot express the model, the error says why.
        metadata
            Your own text, such as `{"owner": "risk"}`. The file keeps it beside any that the model has.
        dialect
            For SQL, the database. The default is DuckDB.
        table
            For SQL, the name of the table to read, or a pair of a schema and a table. The default is `input`.

        Examples
        --------
        >>> import boskage as bk
        >>> booster = bk.train({}, bk.Dataset([[1], [2]], [10, 20]), 5)
        >>> booster.save("model.bsk")
        >>> booster.save("model.txt", format="lightgbm")
        >>> bk.load("model.txt").rounds
        5
        """
        if format is None and (suggested := foreign_format(path)):
            raise ParameterError(
                f'the name {path} suggests another format than Boskage\'s; pass format="{suggested}", '
                'or for Boskage\'s own, end it in .bsk or pass format="boskage"'
            )
        entries = {} if metadata is None else metadata
        if not (
            isinstance(entries, Mapping)
            and all(isinstance(text, str) for text in (*entries, *entries.values()))
        ):
            raise ParameterError(
                f"metadata is {metadata!r}, but must map text to text; convert values with str"
            )
        parts = [table] if isinstance(table, str) else table
        if not (
            parts is None
            or (isinstance(parts, list | tuple) and all(isinstance(part, str) for part in parts))
        ):
            raise ParameterError(f"table is {table!r}, but must be a name, or a pair of a schema and a table")
        name = "boskage" if format is None else str(format)
        self._native.save(path, name, list(entries.items()), None if dialect is None else str(dialect), parts)

    def to_bytes(self) -> bytes:
        """The model as bytes, which record no device, thread count, host, time or kind of table.

        Examples
        --------
        >>> import boskage as bk
        >>> data = bk.Dataset([[1], [2]], [10, 20])
        >>> bk.train({"n_jobs": 1}, data).to_bytes() == bk.train({"n_jobs": 2}, data).to_bytes()
        True
        """
        return self._native.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> "Booster":
        """Reads what `to_bytes` returned, in this release or an earlier one."""
        return cls._wrap(_native.Booster.from_bytes(memoryview(data).tobytes()))

    @classmethod
    def _wrap(cls, native: _native.Booster) -> "Booster":
        booster = cls.__new__(cls)
        booster._set_native(native)
        return booster

    def _set_native(self, native: _native.Booster) -> None:
        super()._set_native(native)
        self.history = to_history(native.history())

    @cached_property
    def _objective(self) -> str:
        return str(self.params["objective"])

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._native.file_content(), "history": self.history}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set_native(_native.Booster.from_bytes(state["model"]))
        self.history = state["history"]

    def __repr__(self) -> str:
        return f"<boskage.Booster of {self.rounds} rounds on {self._native.features()} columns>"


def load(path: Path) -> Booster:
    """Reads a model file of Boskage, XGBoost or LightGBM. The format is detected from its content.

    Examples
    --------
    >>> import boskage as bk
    >>> bk.train({}, bk.Dataset({"area": [40, 90]}, [100, 300])).save("model.bsk")
    >>> bk.load("model.bsk").feature_names
    ['area']
    """
    return Booster._wrap(_native.Booster.load(path))


def booster_of(model: Any) -> Booster:
    """`model` itself, or the booster of a fitted estimator."""
    booster = model._fitted_booster() if hasattr(model, "_fitted_booster") else model
    if not isinstance(booster, Booster):
        kind = f"{type(model).__module__}.{type(model).__name__}".removeprefix("builtins.")
        raise ParameterError(f"a boskage.Booster or a Boskage estimator is needed, not {kind}")
    return booster


def foreign_format(path: Path) -> str | None:
    """The format that the extension of `path` suggests, unless that is Boskage's own."""
    format = _native.format_from_extension(path)
    return None if format == "boskage" else format


def to_history(series: list[tuple[str, str, list[float]]]) -> History:
    history: History = {}
    for set_name, metric, values in series:
        history.setdefault(set_name, {})[metric] = values
    return history
