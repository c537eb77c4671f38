"""`gblinear`: a weight for each column in place of trees."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boskage import _native
from boskage._compat.config import TrainingConfig
from boskage._compat.features import Features
from boskage._compat.growing_model import GrowingModel
from boskage._compat.model import Floats, Model, Output, as_margin_matrix
from boskage._compat.rows import LabelledRows
from boskage._compat.session import CustomObjective, to_native_objective, to_training_set
from boskage.xgboost._errors import XGBoostError


class LinearModel(GrowingModel):
    """Its `model` has no trees, and only holds the intercept and the link. The weights add to its margins."""

    def __init__(self, model: Model | None = None, weights: Any = None, passes: int = 0) -> None:
        super().__init__(model)
        self._weights, self._passes = None if weights is None else np.array(weights, np.float64), passes
        # The native session, after what it was started with.
        self._descent: tuple[LabelledRows, TrainingConfig, _native.LinearSession] | None = None

    @property
    def weights(self) -> NDArray[np.float32]:
        """A row for each column and one for the bias, with an entry for each output, in float32."""
        shape = self.model.num_columns + 1, self.model.outputs
        return (
            np.zeros(shape, np.float32)
            if self._weights is None
            else self._weights.reshape(shape).astype(np.float32)
        )

    @property
    def rounds(self) -> int:
        return self._passes

    def select(self, rounds: range, intercepts: list[float] | None = None) -> Model:
        raise XGBoostError("gblinear has no trees, so it has no leaves and no rounds to pick from")

    def add_round(
        self,
        config: TrainingConfig,
        rows: LabelledRows,
        find_intercepts: Callable[[], list[float]],
        objective: CustomObjective | None,
    ) -> None:
        if not self.has_model:
            # XGBoost reads only the first intercept of a linear model. The biases make up the others.
            intercepts = find_intercepts()
            self.model = config.untrained_model(rows, intercepts[:1] * config.outputs)
            self._weights = self.weights.astype(np.float64)
            self._weights[-1] = np.subtract(intercepts, intercepts[0])
        if self._descent is None or self._descent[:2] != (rows, config):
            self._descent = rows, config, self._start_descent(config, rows)
        by_output = self._descent[2].step(config.learning_rate, to_native_objective(objective, rows))
        self._weights, self._passes = np.array(by_output).T, self._passes + 1

    def _start_descent(self, config: TrainingConfig, rows: LabelledRows) -> _native.LinearSession:
        if config.objective["objective"] == "squared_log_error" and not config.has_custom_objective:
            raise XGBoostError(
                "gblinear takes no reg:squaredlogerror; fit reg:squarederror to log1p of the labels"
            )
        offset = config.base_margins(rows, self.intercepts)
        offset = np.broadcast_to(self.intercepts, (len(rows), config.outputs)) if offset is None else offset
        # XGBoost's penalties are for the mean loss.
        weight = None if config.has_custom_objective else config.prepare_labels(rows).weight
        total_weight = len(rows) if weight is None else float(weight.sum(dtype=np.float64))
        params = (config.without_objective() if config.has_custom_objective else config).objective | {
            "reg_lambda": config.params["reg_lambda"] * total_weight,
            "reg_alpha": config.params["reg_alpha"] * total_weight,
            "n_jobs": config.params["n_jobs"],
        }
        data, weights = to_training_set(config, rows, offset), self.weights.T.tolist()
        return _native.LinearSession(params, data, weights, has_custom_objective=config.has_custom_objective)

    def close_session(self) -> None:
        self._descent = None

    def predict(
        self,
        features: Features,
        output: Output,
        rounds: range,
        *,
        base_margins: NDArray[Any] | None = None,
        intercepts: list[float] | None = None,
        n_jobs: int | None,
    ) -> NDArray[Any]:
        if rounds != range(self.rounds):
            raise XGBoostError(
                "gblinear keeps only the weights of its last round, so it takes no iteration_range"
            )
        margins = self._start(features, base_margins) + self._values(features) @ self.weights[:-1].astype(
            np.float64
        )
        return self.model.predict(features.values, output, margins, n_jobs=n_jobs)

    def contributions(self, features: Features, base_margins: NDArray[Any] | None) -> Floats:
        """For each row and output: each value times its weight, and then all the rest of the margin."""
        values = self._values(features)
        terms = (values.toarray() if features.is_sparse else values)[:, None, :] * self.weights[:-1].T
        return np.concatenate([terms, self._start(features, base_margins)[:, :, None]], axis=2)

    def _start(self, features: Features, base_margins: NDArray[Any] | None) -> Floats:
        shape = features.values.shape[0], self.model.outputs
        start = (
            np.broadcast_to(self.intercepts, shape)
            if base_margins is None
            else as_margin_matrix(base_margins, *shape)
        )
        return np.asarray(start + self.weights[-1])

    def _values(self, features: Features) -> Any:
        """With 0 for a missing value."""
        if features.num_columns != self.model.num_columns:
            raise XGBoostError(
                f"the model has {self.model.num_columns} columns, and the table {features.num_columns}"
            )
        if not np.isnan(features.stored_values).any():
            return features.values
        filled = Features(features.values.copy())
        filled.stored_values[np.isnan(filled.stored_values)] = 0
        return filled.values

    def to_fields(self) -> dict[str, Any]:
        """As the model file has them."""
        return {"weights": self.weights.ravel().tolist(), "boosted_rounds": self._passes}

    @classmethod
    def from_fields(cls, model: Model, fields: Mapping[str, Any]) -> "LinearModel":
        return cls(model, fields["weights"], fields.get("boosted_rounds", 0))

    def dump(self, dump_format: str) -> str:
        weights, biases = self.weights[:-1].ravel().tolist(), self.weights[-1].tolist()
        if dump_format == "json":
            return json.dumps({"bias": biases, "weight": weights}, indent=2)
        if dump_format != "text":
            raise XGBoostError(f"dump_format is {dump_format!r}, but for gblinear it must be text or json")
        return "".join(
            [
                "bias:\n",
                *(f"{bias:g}\n" for bias in biases),
                "weight:\n",
                *(f"{weight:g}\n" for weight in weights),
            ]
        )
