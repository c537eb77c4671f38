"""What a callback or a custom metric asks of the workers of `xgboost.dask` or `xgboost.spark`.

Outside those, a process is the only worker.
"""

import socket
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from boskage._distributed.team import team
from boskage.xgboost._errors import XGBoostError

__all__ = [
    "CommunicatorContext",
    "Config",
    "Op",
    "allreduce",
    "broadcast",
    "communicator_print",
    "finalize",
    "get_processor_name",
    "get_rank",
    "get_world_size",
    "init",
    "is_distributed",
]

_Value = TypeVar("_Value")


@dataclass
class Config:
    """The `coll_cfg` of `xgboost.dask`. Only `timeout` has an effect."""

    retry: int | None = None
    timeout: int | None = None
    tracker_host_ip: str | None = None
    tracker_port: int | None = None
    tracker_timeout: int | None = None
    worker_port: Any = None


class Op(IntEnum):
    """The operations of `allreduce`."""

    MAX, MIN, SUM, BITWISE_AND, BITWISE_OR, BITWISE_XOR = range(6)


def init(**args: Any) -> None:
    """Fails if the `args` ask to join other workers."""
    if "dmlc_tracker_uri" in args or "federated_server_address" in args:
        raise XGBoostError("Boskage joins no tracker; use xgboost.dask, boskage.dask or boskage.spark")


def finalize() -> None:
    """Does nothing, since the workers connect and part by themselves."""


class CommunicatorContext:
    """Calls `init` with the `args`."""

    def __init__(self, **args: Any) -> None:
        self.args = args

    def __enter__(self) -> dict[str, Any]:
        init(**self.args)
        return self.args

    def __exit__(self, *exception: object) -> None:
        finalize()


def get_rank() -> int:
    """Returns this worker's number, from 0."""
    return team().rank


def get_world_size() -> int:
    """Returns the number of workers."""
    return team().size


def is_distributed() -> bool:
    """Returns whether there are other workers."""
    return team().size > 1


def get_processor_name() -> str:
    """Returns the name of this machine."""
    return socket.gethostname()


def communicator_print(msg: object) -> None:
    """Prints the message."""
    print(str(msg).strip(), flush=True)


def broadcast(data: _Value, root: int) -> _Value:
    """Returns the `data` of the worker `root`. Between workers, it must be something that JSON can hold."""
    return cast(_Value, team().gather(data if root == get_rank() else None)[root])


def allreduce(data: NDArray[Any], op: Op) -> NDArray[Any]:
    """Combines the arrays of all workers, entry by entry."""
    functions: list[np.ufunc] = [
        np.maximum,
        np.minimum,
        np.add,
        np.bitwise_and,
        np.bitwise_or,
        np.bitwise_xor,
    ]
    return np.asarray(functions[op].reduce(team().concatenate(np.asarray(data)[np.newaxis])), data.dtype)
