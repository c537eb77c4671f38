"""The exceptions, each of which is also the built-in one that a caller would expect; and warnings."""

import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """The base of everything that Boskage raises."""

    __module__ = "boskage"


class ParameterError(Error, ValueError):
    """A parameter is unknown, out of range or at odds with another."""

    __module__ = "boskage"


class DataError(Error, ValueError):
    """A table, label, weight or offset cannot be used as it is."""

    __module__ = "boskage"


class OutOfMemoryError(DataError, MemoryError):
    """The job needs more memory than the process can have."""

    __module__ = "boskage"


class ModelFileError(Error, ValueError):
    """Bytes that should hold a model do not, or hold one that this release cannot read."""

    __module__ = "boskage"


class FileError(Error, OSError):
    """The operating system refused to read or write."""

    __module__ = "boskage"


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""

    __module__ = "boskage"


class DeviceError(Error, RuntimeError):
    """The GPU is missing, full or failed."""

    __module__ = "boskage"


class ClusterError(Error, RuntimeError):
    """Another worker of the fit has failed, or cannot be reached."""

    __module__ = "boskage"


@contextmanager
def within(place: str) -> Iterator[None]:
    """Puts `place` in front of the message of any `DataError`."""
    try:
        yield
    except (DataError, UnicodeEncodeError) as error:
        kind = OutOfMemoryError if isinstance(error, OutOfMemoryError) else DataError
        raise kind(f"{place}: {error}") from None


def warn(message: str) -> None:
    """Warns from the nearest line outside this package, however deep the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__package__")).partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
