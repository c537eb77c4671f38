"""The exceptions and warnings. Each exception also derives from the built-in one that a caller expects."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any


class Error(Exception):
    """The base class of every exception that Boskage raises.

    The message is for people, and a later release may word it differently. A program should use the
    exception's class and these attributes, each of which is `None` if it does not apply.

    Attributes
    ----------
    row : int or None
        The position of the row at fault, from 0. On a cluster, it counts only that worker's rows.
    column : str, int or None
        The name or the position of the column of `X` at fault.
    set : str or None
        The name of the evaluation set at fault.
    worker : int or None
        The rank of the cluster's worker at fault.

    Examples
    --------
    >>> import boskage as bk
    >>> booster = bk.train({}, bk.Dataset({"area": [40, 90]}, [110, 260]))
    >>> try:
    ...     booster.predict({"area": [None, "large"]})
    ... except bk.DataError as error:
    ...     print(error.column, error.row)
    area 1
    """

    __module__ = "boskage"

    def __init__(
        self,
        *args: object,
        row: int | None = None,
        column: str | int | None = None,
        set: str | None = None,
        worker: int | None = None,
    ) -> None:
        super().__init__(*args)
        self.row, self.column, self.set, self.worker = row, column, set, worker


class ParameterError(Error, ValueError):
    """A parameter is unknown, out of range or in conflict with another."""

    __module__ = "boskage"


class DataError(Error, ValueError):
    """A table, label, weight or offset cannot be used as it is."""

    __module__ = "boskage"


class OutOfMemoryError(DataError, MemoryError):
    """The job needs more memory than the process can have."""

    __module__ = "boskage"


class ModelFileError(Error, ValueError):
    """A file holds no model, a damaged one, or one that this release cannot read."""

    __module__ = "boskage"


class FileError(Error, OSError):
    """The operating system refused to read or write a file."""

    __module__ = "boskage"


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""

    __module__ = "boskage"


class DeviceError(Error, RuntimeError):
    """The GPU is missing, is out of memory or has failed."""

    __module__ = "boskage"


class ClusterError(Error, RuntimeError):
    """A worker of a distributed fit has failed or cannot be reached."""

    __module__ = "boskage"


def with_context(error: Error | UnicodeEncodeError, context: str, **fields: Any) -> Error:
    """A copy of `error` with `context` in front of its message, and with these `fields` set."""
    if not isinstance(error, Error):
        return DataError(f"{context}: {error}", **fields)
    old_fields = {name: getattr(error, name) for name in ("row", "column", "set", "worker")}
    return type(error)(f"{context}: {error}", **old_fields | fields)


@contextmanager
def within(context: str, **fields: Any) -> Iterator[None]:
    """Applies `with_context` to any `DataError`. Text that cannot be encoded counts as one."""
    try:
        yield
    except (DataError, UnicodeEncodeError) as error:
        raise with_context(error, context, **fields) from None


def within_eval_set(name: str) -> AbstractContextManager[None]:
    return within(f"evaluation set {name!r}", set=name)


def within_validation_data() -> AbstractContextManager[None]:
    """For an estimator's one evaluation set."""
    return within("validation data", set="valid")


def warn(message: str) -> None:
    """Warns from the innermost line outside this package, however deep the call is."""
    frame, stacklevel = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, stacklevel = frame.f_back, stacklevel + 1
    warnings.warn(message, stacklevel=stacklevel)
