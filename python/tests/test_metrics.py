"""Each metric against scikit-learn or its formula, with weights and ties."""

import itertools
from functools import partial

import numpy as np
import pytest
from fitting import column
from scipy import special, stats
from sklearn import metrics

import boskage as bk


def mean_of(term):
    """Turns a formula for one row into a metric with scikit-learn's signature."""
    return lambda y, prediction, sample_weight: np.average(term(y, prediction), weights=sample_weight)


def multiclass_average_precision(y, probabilities, sample_weight):
    indicators = np.eye(probabilities.shape[1])[y]
    return metrics.average_precision_score(
        indicators, probabilities, average="weighted", sample_weight=sample_weight
    )


def interpolated_precision_recall(y, probabilities, sample_weight):
    """The area under the precision-recall curve, integrated numerically within each group of ties."""
    _, tie_group = np.unique(-probabilities, return_inverse=True)
    positives, negatives = (np.bincount(tie_group, sample_weight * is_in_class) for is_in_class in (y, ~y))
    fractions = (np.arange(20_000) + 0.5) / 20_000
    true_positives, false_positives = (
        (np.cumsum(weights) - weights)[:, None] + weights[:, None] * fractions
        for weights in (positives, negatives)
    )
    mean_precision = (true_positives / (true_positives + false_positives)).mean(axis=1)
    return mean_precision @ positives / positives.sum()


def auc_mu(y, probabilities, sample_weight):
    def area(a, b):
        rows = (y == a) | (y == b)
        odds = probabilities[rows, a] / probabilities[rows, b]
        return metrics.roc_auc_score(y[rows] == a, odds.round(12), sample_weight=sample_weight[rows])

    return np.mean([area(*pair) for pair in itertools.combinations(range(probabilities.shape[1]), 2)])


def probability_of_label(y, probabilities):
    return np.where(y, probabilities, 1 - probabilities)


def focal_loss(y, probabilities):
    correct = probability_of_label(y, probabilities)
    return -((1 - correct) ** 2) * np.log(correct)


def hinge_loss(y, probabilities, sample_weight):
    return metrics.hinge_loss(y, special.logit(probabilities), sample_weight=sample_weight)


def top_two_error(y, probabilities, sample_weight):
    return 1 - metrics.top_k_accuracy_score(y, probabilities, sample_weight=sample_weight)


REGRESSION = {
    "rmse": metrics.root_mean_squared_error,
    "mse": metrics.mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "rmsle": metrics.root_mean_squared_log_error,
    "mape": metrics.mean_absolute_percentage_error,
    "r2": metrics.r2_score,
    "quantile@0.8": partial(metrics.mean_pinball_loss, alpha=0.8),
    "expectile@0.8": mean_of(lambda y, prediction: abs(0.8 - (y < prediction)) * (y - prediction) ** 2),
    "huber@0.5": mean_of(lambda y, prediction: special.huber(0.5, y - prediction)),
    "pseudo_huber@0.5": mean_of(lambda y, prediction: special.pseudo_huber(0.5, y - prediction)),
    "fair@2": mean_of(lambda y, prediction: 2 * abs(y - prediction) - 4 * np.log1p(abs(y - prediction) / 2)),
    "poisson_deviance": metrics.mean_poisson_deviance,
    "gamma_deviance": metrics.mean_gamma_deviance,
    "tweedie_deviance@1.3": partial(metrics.mean_tweedie_deviance, power=1.3),
    "poisson_nll": mean_of(lambda y, prediction: -stats.poisson.logpmf(y, prediction)),
    "poisson": mean_of(lambda y, prediction: prediction - y * np.log(prediction)),
    "gamma_nll": mean_of(lambda y, prediction: -stats.expon.logpdf(y, scale=prediction)),
    "tweedie_nll@1.5": mean_of(lambda y, prediction: 2 * (y + prediction) / np.sqrt(prediction)),
}
BINARY = {
    "logloss": metrics.log_loss,
    "kullback_leibler": metrics.log_loss,
    "error": mean_of(lambda y, probabilities: y != (probabilities > 0.5)),
    "error@0.6": mean_of(lambda y, probabilities: y != (probabilities > 0.6)),
    "focal@2": mean_of(focal_loss),
    "hinge": hinge_loss,
    "auc": metrics.roc_auc_score,
    "aucpr": interpolated_precision_recall,
    "average_precision": metrics.average_precision_score,
}
MULTICLASS = {
    "mlogloss": metrics.log_loss,
    "merror": mean_of(lambda y, probabilities: y != probabilities.argmax(axis=1)),
    "merror@2": top_two_error,
    "auc": partial(metrics.roc_auc_score, multi_class="ovr", average="weighted"),
    "average_precision": multiclass_average_precision,
    "auc_mu": auc_mu,
}
# For each objective, an independent implementation of each metric.
ORACLES = {
    "poisson": REGRESSION,
    "logistic": BINARY,
    "softmax": MULTICLASS,
    "one_vs_all": {"mlogloss": metrics.log_loss},
    "squared_error": {name: REGRESSION[name] for name in ("mse", "mae", "r2")},
}


@pytest.mark.parametrize(
    ("objective", "metric"), [(objective, name) for objective in ORACLES for name in ORACLES[objective]]
)
def test_each_round_of_the_history_is_the_weighted_metric(table, rng, device, objective, metric):
    (x, y), weight = table, rng.uniform(0, 4, 200)
    labels = {"poisson": np.ceil(np.exp(y)), "logistic": y > 0, "squared_error": np.column_stack([y, y**2])}
    y = labels.get(objective, np.digitize(y, [-0.5, 0.2, 0.9]))
    valid = bk.Dataset(x[400:], y[400:], weight)
    # A few shallow trees give many rows the same prediction.
    params = {
        "objective": objective,
        "metric": metric,
        "max_depth": 2,
        "learning_rate": 0.5,
        "device": device,
    }
    booster = bk.train(params, bk.Dataset(x[:400], y[:400]), 3, evals={"valid": valid})
    oracle = ORACLES[objective][metric]
    expected = [oracle(y[400:], booster.predict(x[400:], rounds=n), sample_weight=weight) for n in (1, 2, 3)]
    assert booster.history == {"valid": {metric: pytest.approx(expected, rel=1e-9)}}
    assert booster.evaluate(valid, metric) == {metric: booster.history["valid"][metric][-1]}


def measure(metric, margins, params, **labels):
    """The metric of exactly these margins."""
    data = bk.Dataset(np.zeros((len(margins), 1)), offset=margins, **labels)
    return bk.train({**params, "base_score": 0}, data, 0).evaluate(data, metric)[metric]


def ndcg(relevance, top):
    def dcg(order):
        return (2.0 ** order[:top] - 1) @ (1 / np.log2(2 + np.arange(len(order[:top]))))

    return dcg(relevance) / dcg(np.sort(relevance)[::-1])


def average_precision(relevance, top):
    hits = relevance[:top] > 0
    return (hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / min((relevance > 0).sum(), len(hits))


@pytest.mark.parametrize(
    ("metric", "metric_of_order", "without_relevant_rows"),
    [
        ("ndcg", partial(ndcg, top=None), 1),
        ("ndcg@3", partial(ndcg, top=3), 1),
        ("ndcg@3-", partial(ndcg, top=3), 0),
        ("map", partial(average_precision, top=None), 1),
        ("map@2", partial(average_precision, top=2), 1),
        ("precision@2", lambda relevance: (relevance[:2] > 0).mean(), 0),
    ],
)
def test_a_ranking_metric_is_its_mean_over_the_orders_of_ties(
    rng, metric, metric_of_order, without_relevant_rows
):
    relevance, scores = rng.choice([0, 0, 1, 3], size=(12, 5)), rng.integers(3, size=(12, 5))
    relevance[0], weights, shuffle = 0, rng.uniform(1, 3, 12), rng.permutation(60)

    def mean_over_ties(relevance, scores):
        if not relevance.any():
            return without_relevant_rows
        permutations = map(list, itertools.permutations(range(5)))
        descending = [order for order in permutations if (np.diff(scores[order]) <= 0).all()]
        return np.mean([metric_of_order(relevance[order]) for order in descending])

    rows = {"y": relevance.ravel()[shuffle], "group": shuffle // 5, "weight": weights[shuffle // 5]}
    value = measure(metric, scores.ravel()[shuffle], {"objective": "lambdarank"}, **rows)
    assert value == pytest.approx(np.average([*map(mean_over_ties, relevance, scores)], weights=weights))


def test_cox_metrics_with_tied_times_and_risks(rng):
    time, risk, weight = rng.integers(1, 9, 80), rng.integers(4, size=80) / 2, rng.uniform(1, 3, 80)
    has_failed = rng.random(80) < 0.7
    rows = {"label_bounds": (time, np.where(has_failed, time, np.inf)), "weight": weight}

    at_risk = (time >= time[:, None]) @ (weight * np.exp(risk))
    breslow = np.average(np.log(at_risk) - risk, weights=weight * has_failed)
    assert measure("cox_nll", risk, {"objective": "cox"}, **rows) == pytest.approx(breslow)

    fails_first = has_failed[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~has_failed))
    agrees = (1 + np.sign(risk[:, None] - risk)) / 2
    expected = np.average(agrees, weights=fails_first * np.outer(weight, weight))
    assert measure("concordance", risk, {"objective": "cox"}, **rows) == pytest.approx(expected)
    assert measure("concordance", -risk, {"objective": "aft"}, **rows) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "noise"), [("normal", stats.norm), ("logistic", stats.logistic), ("extreme", stats.gumbel_l)]
)
def test_aft_metrics_under_every_kind_of_censoring(rng, name, noise):
    time, margin, weight = rng.uniform(1, 3, 80), rng.uniform(0, 1.5, 80), rng.uniform(1, 3, 80)
    lower, upper = time * np.tile([1, 1, 0, 1], 20), time * np.tile([1, np.inf, 1, 2], 20)
    params = {"objective": "aft", "aft_distribution": name, "aft_scale": 0.8}
    log_time = noise(margin, 0.8)
    between = log_time.cdf(np.log(upper)) - np.where(lower > 0, log_time.cdf(np.log(time)), 0)
    likelihood = np.where(lower == upper, log_time.pdf(np.log(time)) / time, between)
    is_within = (lower <= np.exp(margin)) & (np.exp(margin) <= upper)
    for metric, terms in [("aft_nll", -np.log(likelihood)), ("interval_accuracy", is_within)]:
        value = measure(metric, margin, params, weight=weight, label_bounds=(lower, upper))
        assert value == pytest.approx(np.average(terms, weights=weight))


def test_ams_and_cross_entropy_lambda_follow_their_formulas(rng):
    y, margin, weight = rng.random(100) < 0.4, rng.normal(size=100), rng.uniform(1, 3, 100)
    top = margin.argsort()[-20:]
    signal, background = weight[top] @ y[top], weight[top] @ ~y[top] + 10
    significance = np.sqrt(2 * ((signal + background) * np.log1p(signal / background) - signal))
    assert measure("ams@0.2", margin, {"objective": "logistic"}, y=y, weight=weight) == pytest.approx(
        significance
    )

    probabilities, name = -np.expm1(-weight * np.logaddexp(0, margin)), "cross_entropy_lambda"
    assert measure(name, margin, {"objective": name}, y=y, weight=weight) == pytest.approx(
        metrics.log_loss(y, probabilities)
    )


def test_a_fully_confident_mistake_has_a_finite_log_loss():
    x, offset = column([0, 1]), [[900, 0], [0, 900]]
    evals = {"wrong": bk.Dataset(x, [1, 0], offset=offset)}
    booster = bk.train({"objective": "softmax"}, bk.Dataset(x, [0, 1], offset=offset), 1, evals=evals)
    assert booster.history["wrong"]["mlogloss"] == [pytest.approx(-np.log(1e-16))]
