"""The file that `save_binary` writes: an `.npz` archive with nothing pickled, followed by its CRC-32."""

import io
import json
import os
import zlib
from typing import Any

import numpy as np

from boskage import _native
from boskage._compat.features import Features
from boskage._compat.files import read_file
from boskage._compat.rows import LabelledRows
from boskage._errors import DataError
from boskage._extras import require
from boskage._model.booster import Path

_VERSION = 1
_CSR_ARRAYS = ("data", "indices", "indptr")
# By the name of an array in the archive, the field of `LabelledRows` that it holds.
_FIELDS = {
    "label": "label",
    "weight": "weight",
    "offset": "offset",
    "lower": "lower_bound",
    "upper": "upper_bound",
    "sizes": "group_sizes",
    "position": "position",
}


def save_rows(path: Path, rows: LabelledRows, metadata: dict[str, Any]) -> None:
    """`metadata` is whatever else a layer needs back, in JSON's types."""
    features, values = rows.features, rows.features.values
    header = {
        "version": _VERSION,
        "shape": values.shape,
        "categories": list(features.categories.items()),
        "categorical": features.categorical,
        "notes": metadata,
    }
    arrays = {key: getattr(values, key) for key in _CSR_ARRAYS} if features.is_sparse else {"values": values}
    arrays |= {key: array for key, name in _FIELDS.items() if (array := getattr(rows, name)) is not None}
    arrays["boskage"] = np.array(json.dumps(header))
    content = io.BytesIO()
    np.savez(content, **arrays)
    content.write(_checksum(content.getvalue()))
    _native.write_file(path, content.getvalue())


def is_binary_file(path: Path) -> bool:
    """Whether it is anything but text. That includes the library's own files, which `load_rows` refuses."""
    return b"\0" in read_file(path, limit=1024)


def load_rows(path: Path) -> tuple[LabelledRows, dict[str, Any]]:
    """The rows and the metadata that `save_rows` was given."""
    content = read_file(path)
    if content[-4:] != _checksum(memoryview(content)[:-4]):
        raise DataError(f"{os.fspath(path)} is damaged, or was not written by Boskage's save_binary")
    with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays["boskage"]))
    if header["version"] > _VERSION:
        raise DataError(f"{os.fspath(path)} was written by a later release of Boskage")
    if "values" in arrays:
        values = arrays["values"]
    else:
        csr_arrays = tuple(arrays[key] for key in _CSR_ARRAYS)
        values = require("scipy.sparse", "a sparse table").csr_matrix(csr_arrays, shape=header["shape"])
    features = Features(
        values, categories=dict(header["categories"]), categorical=tuple(header["categorical"])
    )
    return LabelledRows(features, **{name: arrays.get(key) for key, name in _FIELDS.items()}), header["notes"]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
