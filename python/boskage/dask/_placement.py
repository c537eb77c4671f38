"""Computes the partitions, and assigns each to a worker that holds it."""

import time
from collections.abc import Mapping
from typing import Any

from distributed import Client, Future

from boskage._errors import ClusterError
from boskage.dask._determinism import PieceId, check_hashes_match, pieces_at_risk, submit_hashes
from boskage.dask._partitions import Partitions
from boskage.dask._shard import without_rows

_POLL_SECONDS = 0.02
_HEALTH_CHECK_SECONDS = 0.5
# A worker's partitions of one set by their numbers, each with the futures of its pieces by name.
PartitionFutures = dict[int, dict[str, "Future[Any]"]]


def place(client: Client, sets: list[Partitions], timeout: float) -> dict[str, list[PartitionFutures]]:
    """The partitions of each set, for the address of each worker that holds part of some `X`."""
    at_risk = pieces_at_risk(client, sets)
    first_hashes = _hash_pieces(client, sets, at_risk, timeout)

    pieces = [piece for partitions in sets for partition in partitions for piece in partition.values()]
    futures = client.compute(pieces, optimize_graph=False)
    holders = _wait_for_holders(client, futures, timeout)
    in_order = iter(futures)
    computed = [
        [{name: next(in_order) for name in partition} for partition in partitions] for partitions in sets
    ]

    check_hashes_match(at_risk, first_hashes, _hash_pieces(client, computed, at_risk, timeout))
    return _assign_to_workers(client, computed, holders)


def _assign_to_workers(
    client: Client, sets: list[Partitions], holders: Mapping[Any, list[str]]
) -> dict[str, list[PartitionFutures]]:
    placement: dict[str, list[PartitionFutures]] = {}
    for position, partitions in enumerate(sets):
        for number, partition in enumerate(partitions):
            # Of the workers that have a copy, the one with the fewest partitions so far gets it.
            _, address = min(
                (len(placement[holder][position]) if holder in placement else 0, holder)
                for holder in holders[partition["X"].key]
            )
            placement.setdefault(address, [{} for _ in sets])[position][number] = partition
    # Every worker must know the columns of every set, even of one that it has no rows of.
    for sets_of_worker in placement.values():
        for held, partitions in zip(sets_of_worker, sets, strict=True):
            if not held:
                held[0] = {name: client.submit(without_rows, piece) for name, piece in partitions[0].items()}
    return placement


def _hash_pieces(client: Client, sets: list[Partitions], ids: list[PieceId], timeout: float) -> list[str]:
    if not ids:
        return []
    futures = submit_hashes(client, [sets[position][partition][name] for position, partition, name in ids])
    _wait_for_holders(client, futures, timeout)
    return list(client.gather(futures))


def _wait_for_holders(
    client: Client, futures: list["Future[Any]"], timeout: float
) -> Mapping[Any, list[str]]:
    """Waits for the futures as long as the workers are healthy, and returns who holds each result."""
    health = _HealthCheck(client, timeout)
    while True:
        for future in futures:
            if future.status in ("error", "cancelled"):
                future.result()  # This raises the cause.
        if all(future.status == "finished" for future in futures):
            holders: Mapping[Any, list[str]] = client.who_has(futures)
            if all(holders.get(future.key) for future in futures):
                return holders
        health.check()
        time.sleep(_POLL_SECONDS)


class _HealthCheck:
    """Dask itself waits minutes for a frozen worker, and for ever on a cluster without workers."""

    def __init__(self, client: Client, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._last_check = self._last_had_workers = time.monotonic()
        # Each worker's last heartbeat by the scheduler's clock, and when it was first seen by this one.
        self._heartbeats: dict[str, float] = {}
        self._seen_at: dict[str, float] = {}

    def check(self) -> None:
        now = time.monotonic()
        if now - self._last_check < _HEALTH_CHECK_SECONDS:
            return
        self._last_check = now
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        if workers:
            self._last_had_workers = now
        elif now - self._last_had_workers > self._timeout:
            raise ClusterError(f"the Dask cluster has had no workers for {self._timeout:g} seconds")
        for address, worker in workers.items():
            if self._heartbeats.get(address) != worker["last_seen"]:
                self._heartbeats[address], self._seen_at[address] = worker["last_seen"], now
            elif now - self._seen_at[address] > self._timeout and self._is_needed(address):
                raise ClusterError(
                    f"the worker at {address} has not answered for {self._timeout:g} seconds while the rows "
                    "were being computed, so it is frozen or cut off"
                )

    def _is_needed(self, address: str) -> bool:
        running, held = self._client.processing([address]), self._client.has_what([address])
        return bool(running.get(address) or held.get(address))
