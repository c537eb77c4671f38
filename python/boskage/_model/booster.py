"""A trained model."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._data.columns import to_offsets
from boskage._data.dataset import Dataset, checked
from boskage._data.device_arrays import to_room
from boskage._data.indexes import check_index
from boskage._data.tables import MISSING_TO_PANDAS, check_codes, to_table, warn_of_lost_levels
from boskage._errors import ParameterError, warn, within
from boskage._extras import require
from boskage._model.node_frame import node_frame
from boskage._model.shap import explanation_fields

Path = str | os.PathLike[str]
Format = Literal["boskage", "xgboost", "lightgbm", "onnx"]
History = dict[str, dict[str, list[float]]]


class Booster:
    """A trained model, from `train` or `load`. Any number of threads may predict with it at once.

    Attributes
    ----------
    history
        Each metric on each evaluation set after every round: `{"valid": {"logloss": [...]}}`.
        Pickles keep it; model files do not.
    """

    __module__ = "boskage"
    history: History

    def __init__(self) -> None:
        raise TypeError("a Booster comes from boskage.train, boskage.load or Booster.from_bytes")

    @classmethod
    def _wrap(cls, native: _native.Booster) -> "Booster":
        booster = cls.__new__(cls)
        booster._adopt(native)
        return booster

    def _adopt(self, native: _native.Booster) -> None:
        self._native = native
        self._names = native.feature_names()
        self._fragile_levels = native.categories_among(MISSING_TO_PANDAS)
        self.history = to_history(native.history())

    @staticmethod
    def _of(model: Any) -> "Booster":
        booster = model._fitted() if hasattr(model, "_fitted") else model
        if not isinstance(booster, Booster):
            kind = f"{type(model).__module__}.{type(model).__name__}".removeprefix("builtins.")
            raise ParameterError(f"a boskage.Booster or a Boskage estimator is needed, not {kind}")
        return booster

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
    ) -> NDArray[Any]:
        """Predicts for each row: `(n,)` for one output, `(n, K)` for several.

        For two classes, a lone probability or margin is that of the second, `classes[1]`.

        Parameters
        ----------
        X
            Any table that `Dataset` takes. If it and the model both have names, columns are matched
            by name, and only those that the trees use are needed. Dates may be ISO 8601 text. One row is
            quickest as a float array of shape `(1, F)`, a list of one list, or a dictionary of single values.
        output
            `"value"` gives probabilities for classification, and `"margin"` the sums before any
            transform. `"leaf"` gives, for each tree, the index of the node where the row ends.
        rounds
            Uses so many of the first rounds, in place of `best_rounds`.
        offset
            Margins to build on, or one number for every row. A model that was trained with them needs them.
        device
            `"cpu"`, `"cuda"` or `"cuda:N"`; by default, where `X` is. The results are the same.
        n_jobs
            The number of threads; by default, as many as the work repays.
        out
            A contiguous float64 array on a GPU, of the answer's shape. It is filled there and returned,
            which spares the trip to the host.
        """
        if rounds is None and offset is None and device is None and out is None and n_jobs in (None, 1):
            answer = self._native.predict_row(X, output)
            if answer is not None:
                return answer
        table = self._table(X)
        rows = table.shape[0]
        options = self._options(X, rows, rounds, offset, {"device": device, "n_jobs": n_jobs})
        if out is not None:
            self._native.predict_into(table, str(output), options, to_room(out))
            return cast(NDArray[Any], out)
        values, width = self._native.predict(table, str(output), options)
        if output == "leaf":
            return values.reshape(rows, width).astype(np.int32)
        return values if width == 1 else values.reshape(rows, width)

    def explain(
        self,
        X: Any,
        interactions: bool = False,
        background: Any = None,
        *,
        rounds: int | None = None,
        offset: Any = None,
        device: str | None = None,
        n_jobs: int | None = None,
    ) -> NDArray[np.float64]:
        """Exact SHAP values of the margins: `(n, F + 1)` for one output, `(n, K, F + 1)` for several.

        The columns are in the model's order, that of `feature_names`, whatever their order in `X`. Then
        comes the bias, which includes any offset. Together they add up to the margin; for two classes
        and one output, to that of the second, `classes[1]`. Other arguments are as for `predict`.

        Parameters
        ----------
        interactions
            Splits each value further among pairs of columns, along one more axis of length `F + 1`.
        background
            A table to measure against, in place of the training rows.
        """
        table = self._table(X)
        options = self._options(X, table.shape[0], rounds, offset, {"device": device, "n_jobs": n_jobs})
        with within("background"):
            against = None if background is None else self._table(background)
        values, shape = self._native.explain(
            table, options, interactions=bool(interactions), background=against
        )
        return values.reshape(shape)[:, 0] if shape[1] == 1 else values.reshape(shape)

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
        """What `explain` gives, as a `shap.Explanation` with names and values, for that package's plots."""
        shap = require("shap", "shap_explanation")
        check_index(X, offset=offset)
        table = self._table(X, self._names)
        values = self.explain(
            table, False, background, rounds=rounds, offset=offset, device=device, n_jobs=n_jobs
        )
        dump = json.loads(self._native.header_to_json())
        return shap.Explanation(**explanation_fields(values, self._native.feature_values(table), dump))

    @cached_property
    def _needed_names(self) -> list[str] | None:
        if self._names is None:
            return None
        needed = [self._names[at] for at in self._native.needed_features()]
        # A table that is cut down to no columns, or to the labels 0, 1, 2 and so on, has no names left.
        return self._names if set(needed) == set(map(str, range(len(needed)))) else needed

    def _table(self, X: Any, wanted: list[str] | None = None) -> _native.Table:
        if self._native.knows_only_category_codes():
            check_codes(X)
        table = to_table(X, self._needed_names if wanted is None else wanted)
        if slip := self._native.near_miss(table):
            warn(slip)
        warn_of_lost_levels(X, self._fragile_levels)
        return table

    def _options(
        self, X: Any, rows: int, rounds: int | None, offset: Any, params: dict[str, Any]
    ) -> dict[str, Any]:
        if rounds is not None and not (isinstance(rounds, Integral) and 0 <= rounds <= self.rounds):
            raise ParameterError(f"rounds is {rounds!r}, but must be a whole number from 0 to {self.rounds}")
        offsets = None
        if offset is not None:
            check_index(X, offset=offset)
            offsets = to_offsets(offset, rows, rows * self._native.outputs())
        return {"rounds": rounds, "offsets": offsets, "params": params}

    def evaluate(
        self, data: Dataset, metric: str | Sequence[str] | None = None, *, n_jobs: int | None = None
    ) -> dict[str, float]:
        """What `data` would have scored as an evaluation set; by default, by the usual metrics."""
        return dict(
            self._native.evaluate(checked(data)._unedited(n_jobs), {"metric": metric, "n_jobs": n_jobs})
        )

    def refit(
        self, data: Dataset, decay: float = 0.9, *, device: str | None = None, n_jobs: int | None = None
    ) -> "Booster":
        """A new model with the same splits, whose leaves have moved towards those that `data` would give.

        Each keeps the share `decay` of its old value, or all of it if no row reaches it. The
        objective, the penalties and the constraints stay as they were.
        """
        if not isinstance(decay, Real):
            raise ParameterError(f"decay is {decay!r}, but must be from 0 to 1")
        params = {"device": device, "n_jobs": n_jobs}
        return self._wrap(self._native.refit(checked(data)._unedited(n_jobs), float(decay), params))

    def importance(self, kind: Literal["gain", "cover", "count"] = "gain") -> NDArray[np.float64]:
        """For each column, the total gain or cover of the splits on it, or their number."""
        return self._native.importance(kind)

    def to_json(self) -> str:
        """The columns, the parameters and every tree as JSON, for reading. It cannot be loaded."""
        return self._native.to_json()

    def to_frame(self) -> Any:
        """A pandas data frame with a row for each node of each tree.

        A row of data goes `left` if its `feature` is at most `threshold`, or is one of `categories`.
        A leaf adds its `value` to the margin `output`; a list of values, to that one and the next.
        A linear leaf adds `intercept` plus `slopes` times the features, within its range.
        """
        return node_frame(json.loads(self.to_json()))

    @property
    def params(self) -> dict[str, Any]:
        """The parameters that shaped the model, defaults included."""
        return self._native.params()

    @cached_property
    def _objective(self) -> str:
        return str(self.params["objective"])

    @property
    def rounds(self) -> int:
        """The number of boosting rounds."""
        return self._native.rounds()

    @property
    def best_rounds(self) -> int:
        """How many of them predict: those that scored best under early stopping, or else all."""
        return self._native.best_rounds()

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns, if the training table had any."""
        return self._native.feature_names()

    @property
    def classes(self) -> list[Any] | None:
        """The classes, in the order of their probabilities. A lone probability is the second's."""
        return self._native.classes()

    def save(self, path: Path, format: Format | None = None) -> None:
        """Writes the model to a file. If that fails, a file that was there is left as it was.

        What another library's `format` cannot express is an error that gives the reason. With no
        `format` it is Boskage's own, and a name that ends in .json, .ubj, .txt or .onnx is refused.
        """
        if format is None and (promised := foreign_format(path)):
            raise ParameterError(
                f'the name {path} suggests another format than Boskage\'s; pass format="{promised}", '
                'or for Boskage\'s own, end it in .bsk or pass format="boskage"'
            )
        self._native.save(path, "boskage" if format is None else str(format))

    def to_bytes(self) -> bytes:
        """The model as bytes. They hold no device, thread count, host, time or kind of table."""
        return self._native.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview) -> "Booster":
        """Reads what `to_bytes` gave, in this release or an earlier one."""
        return cls._wrap(_native.Booster.from_bytes(memoryview(data).tobytes()))

    def __getstate__(self) -> dict[str, Any]:
        return {"model": self._native.file_content(), "history": self.history}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._adopt(_native.Booster.from_bytes(state["model"]))
        self.history = state["history"]

    def __repr__(self) -> str:
        return f"<boskage.Booster of {self.rounds} rounds on {self._native.features()} columns>"


def load(path: Path) -> Booster:
    """Reads a model file of Boskage, XGBoost or LightGBM. Its content tells which it is."""
    return Booster._wrap(_native.Booster.load(path))


def foreign_format(path: Path) -> str | None:
    format = _native.format_from_extension(path)
    return None if format == "boskage" else format


def to_history(series: list[tuple[str, str, list[float]]]) -> History:
    history: History = {}
    for name, metric, values in series:
        history.setdefault(name, {})[metric] = values
    return history
