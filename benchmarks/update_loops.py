#!/usr/bin/env python3
"""How the drop-ins' loops over rounds grow, when a script looks at the model after each round.

Each loop runs for some rounds and for eight times as many, so a linear one gives a ratio near 8.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import boskage.lightgbm as lgb
import boskage.xgboost as xgb

XGBOOST = {"nthread": 1, "max_depth": 4}
LIGHTGBM = {"num_threads": 1, "max_depth": 4, "verbose": -1}


def table(seed: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((1000, 10))
    return x, x[:, 0] + rng.standard_normal(1000)


def xgboost_update_predict(rounds: int) -> None:
    data = xgb.DMatrix(*table(0))
    booster = xgb.Booster(XGBOOST, [data])
    for at in range(rounds):
        booster.update(data, at)
        booster.predict(data)


def xgboost_boost_eval_set(rounds: int) -> None:
    data, held_out = xgb.DMatrix(*table(0)), xgb.DMatrix(*table(1))
    booster = xgb.Booster(XGBOOST, [data])
    for at in range(rounds):
        gradients = booster.predict(data, output_margin=True, training=True) - data.get_label()
        booster.boost(data, at, gradients, np.ones_like(gradients))
        booster.eval_set([(data, "train"), (held_out, "valid")], at)


def xgboost_predicting_callback(rounds: int) -> None:
    x, _ = table(1)

    class Predicting(xgb.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            model.inplace_predict(x, iteration_range=(0, epoch + 1))
            return False

    xgb.train(XGBOOST, xgb.DMatrix(*table(0)), rounds, callbacks=[Predicting()])


def lightgbm_update_eval(rounds: int) -> None:
    data, unlisted = lgb.Dataset(*table(0)), lgb.Dataset(*table(2))
    booster = lgb.Booster(LIGHTGBM, data).add_valid(data.create_valid(*table(1)), "valid")
    for _ in range(rounds):
        booster.update()
        booster.eval_train()
        booster.eval_valid()
        booster.eval(unlisted, "unlisted")


def lightgbm_predicting_callback(rounds: int) -> None:
    x, _ = table(1)
    lgb.train(LIGHTGBM, lgb.Dataset(*table(0)), rounds, callbacks=[lambda env: env.model.predict(x)])


def cpu_seconds(loop: Callable[[int], None], rounds: int) -> float:
    start = time.process_time()
    loop(rounds)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="those of the shorter run")
    rounds = parser.parse_args().rounds
    print(f"| Loop | {rounds} rounds, s | {8 * rounds} rounds, s | Ratio |\n|---|---|---|---|")
    for loop in (
        xgboost_update_predict,
        xgboost_boost_eval_set,
        xgboost_predicting_callback,
        lightgbm_update_eval,
        lightgbm_predicting_callback,
    ):
        short, long = cpu_seconds(loop, rounds), cpu_seconds(loop, 8 * rounds)
        print(f"| `{loop.__name__}` | {short:.2f} | {long:.2f} | {long / short:.1f} |")


if __name__ == "__main__":
    main()
