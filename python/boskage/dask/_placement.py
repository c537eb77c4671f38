"""Computing partitions, and learning which worker holds each."""

import time
from collections.abc import Mapping
from typing import Any

from distributed import Client, Future

from boskage._errors import ClusterError
from boskage.dask._joining import emptied
from boskage.dask._partitions import Partitions
from boskage.dask._redrawing import at_risk, compare, start_hashing

_POLL_SECONDS = 0.02
_CHECK_SECONDS = 0.5
# Futures by name, for each partition by number.
Share = dict[int, dict[str, "Future[Any]"]]


def place(client: Client, sets: list[Partitions], timeout: float) -> dict[str, list[Share]]:
    """For each worker that holds part of some `X`, by address, its share of each set."""
    suspects = [
        (index, at, name)
        for index, partitions in enumerate(sets)
        for name in at_risk(client, partitions)
        for at in range(len(partitions))
    ]

    def hashes(drawn: list[Partitions]) -> dict[tuple[int, int, str], str]:
        futures = start_hashing(client, [drawn[index][at][name] for index, at, name in suspects])
        _holders(client, futures, timeout)
        return dict(zip(suspects, client.gather(futures), strict=True))

    first_draw = hashes(sets) if suspects else {}
    pieces = [piece for partitions in sets for partition in partitions for piece in partition.values()]
    futures = client.compute(pieces, optimize_graph=False)
    holders = _holders(client, futures, timeout)
    unplaced = iter(futures)
    computed = [[{name: next(unplaced) for name in partition} for partition in it] for it in sets]
    if suspects:
        compare(first_draw, hashes(computed))

    shares: dict[str, list[Share]] = {}
    for index, partitions in enumerate(computed):
        for at, partition in enumerate(partitions):
            # Of several copies, the one on the worker with least to do is used.
            loads = [
                (len(shares[it][index]) if it in shares else 0, it) for it in holders[partition["X"].key]
            ]
            shares.setdefault(min(loads)[1], [{} for _ in sets])[index][at] = partition
    for of_worker in shares.values():
        for share, partitions in zip(of_worker, computed, strict=True):
            if not share:
                share[0] = {name: client.submit(emptied, piece) for name, piece in partitions[0].items()}
    return shares


def _holders(client: Client, futures: list["Future[Any]"], timeout: float) -> Mapping[Any, list[str]]:
    """Waits for the futures for as long as they take, unless the workers that they wait for are gone."""
    watch = _Watch(client, timeout)
    while True:
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()  # It raises the cause.
        if all(future.status == "finished" for future in futures):
            holders: Mapping[Any, list[str]] = client.who_has(futures)
            if all(holders.get(future.key) for future in futures):
                return holders
        watch.check()
        time.sleep(_POLL_SECONDS)


class _Watch:
    """Dask itself gives a frozen worker minutes, and waits for ever for a cluster without workers."""

    def __init__(self, client: Client, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._last_checked = self._last_staffed = time.monotonic()
        # Each worker's last heartbeat by the scheduler's clock, and when it was noticed by ours.
        self._beats: dict[str, tuple[float, float]] = {}

    def check(self) -> None:
        now = time.monotonic()
        if now - self._last_checked < _CHECK_SECONDS:
            return
        self._last_checked, workers = now, self._client.scheduler_info(n_workers=-1)["workers"]
        if workers:
            self._last_staffed = now
        elif now - self._last_staffed > self._timeout:
            raise ClusterError(f"the Dask cluster has had no workers for {self._timeout:g} seconds")
        for address, worker in workers.items():
            if address not in self._beats or self._beats[address][0] != worker["last_seen"]:
                self._beats[address] = worker["last_seen"], now
            elif now - self._beats[address][1] > self._timeout and self._is_needed(address):
                raise ClusterError(
                    f"the worker at {address} has not answered for {self._timeout:g} seconds while the rows "
                    "were being computed, so it is frozen or cut off"
                )

    def _is_needed(self, address: str) -> bool:
        running, held = self._client.processing([address]), self._client.has_what([address])
        return bool(running.get(address) or held.get(address))
