"""Local Dask clusters, and collections whose partitions lie on known workers."""

from contextlib import contextmanager
from itertools import cycle, pairwise
from operator import itemgetter

import dask
import dask.array as da
import dask.dataframe as dd
from clusters import CUTS
from distributed import Client, LocalCluster, wait


@contextmanager
def local_client(workers):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        # Otherwise a killed worker is given up after 15 seconds, and on a busy machine it restarts slower.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "10m"}),
        LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def addresses(client):
    return sorted(client.nthreads())


def scatter(client, pieces, workers=None):
    """Puts the pieces on the workers, round-robin."""
    holders = cycle(workers or addresses(client))
    futures = [client.submit(itemgetter(0), [piece], workers=[next(holders)], pure=False) for piece in pieces]
    wait(futures)
    return futures


def spread_frame(client, frame, cuts=CUTS, workers=None):
    return frame_of(client, [frame.iloc[start:end] for start, end in pairwise(cuts)], workers)


def frame_of(client, pieces, workers=None):
    return dd.from_delayed(scatter(client, pieces, workers), meta=pieces[0].iloc[:0], verify_meta=False)


def spread_array(client, array, cuts=CUTS, workers=None):
    pieces = [array[start:end] for start, end in pairwise(cuts)]
    futures = scatter(client, pieces, workers)
    return da.concatenate(
        [
            da.from_delayed(future, piece.shape, meta=piece[:0])
            for future, piece in zip(futures, pieces, strict=True)
        ]
    )
