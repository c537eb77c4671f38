"""On a worker: makes its shard's arguments into those that both libraries take."""

import sys
from typing import Any

import numpy as np

from boskage._compat.rows import run_lengths
from boskage._data.columns import is_instance
from boskage._data.dataset import DatasetArguments
from boskage._distributed.shard import Shard
from boskage._distributed.team import Team
from boskage._errors import DataError


def to_sets(members: Team, shard: Shard) -> tuple[DatasetArguments, list[DatasetArguments]]:
    """The training set and the evaluation sets. Each `group` becomes the sizes of the queries."""
    training = _converted(members, shard.training)
    evals = shard.evals.values()
    return training, [training if given is shard.training else _converted(members, given) for given in evals]


def _converted(members: Team, arguments: DatasetArguments) -> DatasetArguments:
    converted = arguments | {"X": _with_shared_categories(members, arguments["X"])}
    if arguments.get("group") is not None:
        converted["group"] = _query_sizes(members, np.asarray(arguments["group"]))
    return converted


def _with_shared_categories(members: Team, X: Any) -> Any:
    """A category's code is its place in the list, so all workers need the same lists."""
    if not is_instance(X, "pandas", "DataFrame"):
        return X
    pandas = sys.modules["pandas"]
    own = {str(at): X.iloc[:, at].cat.categories.tolist() for at in np.flatnonzero(X.dtypes == "category")}
    by_worker = [lists for lists in members.gather(own if len(X) else None) if lists is not None]
    shared = X.copy(deep=False)
    for at in {at for lists in by_worker for at in lists}:
        lists = [lists.get(at, []) for lists in by_worker]
        names = lists[0] if all(other == lists[0] for other in lists) else sorted(set().union(*lists))
        shared.isetitem(int(at), pandas.Categorical(X.iloc[:, int(at)]).set_categories(names))
    return shared


def _query_sizes(members: Team, ids: Any) -> Any:
    sizes = run_lengths(ids) if len(ids) else np.empty(0, np.intp)
    queries, runs = np.unique(members.concatenate(ids[np.cumsum(sizes) - 1]), return_counts=True)
    if (runs > 1).any():
        raise DataError(
            f"the rows of the query {queries[runs > 1][0]} are apart; sort the table by query, and keep each "
            "query within one partition"
        )
    return sizes
