"""The file that `save_binary` writes: NumPy's archive of arrays, with nothing pickled, and its CRC-32."""

import io
import json
import os
import zlib
from typing import Any

import numpy as np

from boskage import _native
from boskage._compat.features import Features
from boskage._compat.files import read_file
from boskage._compat.rows import BY_ROW, Rows
from boskage._errors import DataError
from boskage._extras import require
from boskage._model.booster import Path

_VERSION = 1
_SPARSE = ("data", "indices", "indptr")


def save_rows(path: Path, rows: Rows, notes: dict[str, Any]) -> None:
    """`notes` are whatever else a front needs, in JSON's types."""
    features, values = rows.features, rows.features.values
    header = {
        "version": _VERSION,
        "shape": values.shape,
        "categories": list(features.categories.items()),
        "categorical": features.categorical,
        "notes": notes,
    }
    arrays = {name: getattr(values, name) for name in _SPARSE} if features.is_sparse else {"values": values}
    arrays |= {name: part for name in (*BY_ROW, "sizes") if (part := getattr(rows, name)) is not None}
    arrays["boskage"] = np.array(json.dumps(header))
    content = io.BytesIO()
    np.savez(content, **arrays)
    content.write(_checksum(content.getvalue()))
    _native.write_file(path, content.getvalue())


def load_rows(path: Path) -> tuple[Rows, dict[str, Any]]:
    content = read_file(path)
    if not content.startswith(b"PK") or content[-4:] != _checksum(memoryview(content)[:-4]):
        raise DataError(
            f"{os.fspath(path)} is damaged, or was not written by Boskage's save_binary; read a text file "
            "with pandas, or with scikit-learn's load_svmlight_file"
        )
    with np.lib.npyio.NpzFile(io.BytesIO(content)) as archive:
        arrays = dict(archive)
    header = json.loads(str(arrays.pop("boskage")))
    if header["version"] > _VERSION:
        raise DataError(f"{os.fspath(path)} was written by a later release of Boskage")
    if "values" in arrays:
        values = arrays.pop("values")
    else:
        parts = tuple(arrays.pop(name) for name in _SPARSE)
        values = require("scipy.sparse", "a sparse table").csr_matrix(parts, shape=header["shape"])
    features = Features(
        values, categories=dict(header["categories"]), categorical=tuple(header["categorical"])
    )
    return Rows(features, **arrays), header["notes"]


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, "little")
