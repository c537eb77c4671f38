#!/usr/bin/env python3
"""Checks that a compatibility layer's training loop takes linear time, even if it predicts every round.

Each loop runs once for `--rounds` rounds, and once for eight times as many. A linear loop gives a ratio of
about 8, and a quadratic one about 64.
"""

import argparse
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import boskage.lightgbm as lgb
import boskage.xgboost as xgb
from measuring import cpu_seconds, print_header, print_row

XGBOOST_PARAMS = {"nthread": 1, "max_depth": 4}
LIGHTGBM_PARAMS = {"num_threads": 1, "max_depth": 4, "verbose": -1}


def make_table(seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((1000, 10))
    return x, x[:, 0] + rng.standard_normal(1000)


def xgboost_update_predict(rounds: int) -> None:
    data = xgb.DMatrix(*make_table(0))
    booster = xgb.Booster(XGBOOST_PARAMS, [data])
    for iteration in range(rounds):
        booster.update(data, iteration)
        booster.predict(data)


def xgboost_boost_eval_set(rounds: int) -> None:
    data, held_out = xgb.DMatrix(*make_table(0)), xgb.DMatrix(*make_table(1))
    booster = xgb.Booster(XGBOOST_PARAMS, [data])
    for iteration in range(rounds):
        gradients = booster.predict(data, output_margin=True, training=True) - data.get_label()
        booster.boost(data, iteration, gradients, np.ones_like(gradients))
        booster.eval_set([(data, "train"), (held_out, "valid")], iteration)


def xgboost_predicting_callback(rounds: int) -> None:
    x, _ = make_table(1)

    class Predicting(xgb.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            model.inplace_predict(x, iteration_range=(0, epoch + 1))
            return False

    xgb.train(XGBOOST_PARAMS, xgb.DMatrix(*make_table(0)), rounds, callbacks=[Predicting()])


def lightgbm_update_eval(rounds: int) -> None:
    data, unlisted = lgb.Dataset(*make_table(0)), lgb.Dataset(*make_table(2))
    booster = lgb.Booster(LIGHTGBM_PARAMS, data).add_valid(data.create_valid(*make_table(1)), "valid")
    for _ in range(rounds):
        booster.update()
        booster.eval_train()
        booster.eval_valid()
        booster.eval(unlisted, "unlisted")


def lightgbm_predicting_callback(rounds: int) -> None:
    x, _ = make_table(1)
    lgb.train(
        LIGHTGBM_PARAMS, lgb.Dataset(*make_table(0)), rounds, callbacks=[lambda env: env.model.predict(x)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="the rounds of the shorter run")
    rounds = parser.parse_args().rounds
    print_header(["Loop", f"Seconds for {rounds} rounds", f"Seconds for {8 * rounds} rounds", "Ratio"])
    for loop in (
        xgboost_update_predict,
        xgboost_boost_eval_set,
        xgboost_predicting_callback,
        lightgbm_update_eval,
        lightgbm_predicting_callback,
    ):
        short, long = cpu_seconds(partial(loop, rounds)), cpu_seconds(partial(loop, 8 * rounds))
        print_row([f"`{loop.__name__}`", f"{short:.2f}", f"{long:.2f}", f"{long / short:.1f}"])


if __name__ == "__main__":
    main()
