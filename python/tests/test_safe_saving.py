"""Saving is atomic: a save that fails, or is killed, leaves the old file intact."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import boskage as bk
import boskage.xgboost as xgb

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs Unix, to limit the size of files")

SET_UP = """
import resource, signal, sys, numpy as np, boskage as bk
x, (path, rows) = np.random.default_rng(0).normal(size=(500, 4)), sys.argv[1:]
data = bk.Dataset(x, x[:, 0])
booster = bk.train({}, data, 5)
np.savetxt(rows, x, delimiter=",", header="a,b,c,y", comments="")
"""
# For each kind of file, the imports and the code that saves it.
SAVES = {
    "model": ("", "booster.save(path)"),
    "export": ("", "booster.save(path, 'onnx')"),
    "dataset": ("", "data.save(path)"),
    "checkpoint": ("", "bk.train({}, data, 5, callbacks=[bk.Checkpoint(path)])"),
    "xgboost": ("import boskage.xgboost as xgb", "xgb.train({}, xgb.DMatrix(x, x[:, 0])).save_model(path)"),
    "command": (
        "from boskage.__main__ import main",
        "sys.argv[1:] = ['train', rows, '--target', 'y', '--n-estimators', '5', '--output', path]\n"
        "sys.exit(main())",
    ),
}


@pytest.mark.parametrize("kind", SAVES)
@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "killed"])
def test_the_old_file_survives_a_save_that_stops_midway(kind, is_killed, tmp_path):
    path, (imports, save) = tmp_path / "saved", SAVES[kind]
    path.write_text("old")
    # A write beyond the file size limit fails, or else SIGXFSZ kills the process during the write.
    limits = f"""
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
"""
    command = [sys.executable, "-c", SET_UP + imports + limits + save, path, tmp_path / "rows.csv"]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert path.read_text() == "old"
    # A failed checkpoint is only a warning, so that fit exits with 0.
    assert outcome.returncode == (-signal.SIGXFSZ if is_killed else int(kind != "checkpoint"))
    if not is_killed:
        assert f"cannot write {path}: File too large" in outcome.stderr
        assert sorted(file.name for file in tmp_path.iterdir()) == ["rows.csv", "saved"]


SAVE_EACH_KIND = """
import os, sys, numpy as np, boskage as bk
folder, data = sys.argv[1], bk.Dataset(np.arange(9.0)[:, None], range(9))
if os.geteuid() == 0:
    os.setuid(65534)
bk.train({}, data, 3, callbacks=[bk.Checkpoint(f"{folder}/run.bsk", every=1)]).save(f"{folder}/model.bsk")
data.save(f"{folder}/rows.bsd")
"""
# A preloaded library that makes these calls fail, as they do on an object-store mount.
WITHOUT_CHMOD = """
#include <errno.h>
#define REFUSE(name) int name() { errno = ENOSYS; return -1; }
REFUSE(chmod) REFUSE(fchmod) REFUSE(fsync)
"""


@pytest.mark.parametrize("mode", [0o555, 0o1777, 0o777], ids=["read-only", "sticky", "no chmod"])
def test_files_are_saved_where_they_cannot_be_renamed_or_given_permissions(mode, tmp_path):
    environment = dict(os.environ)
    if mode == 0o777:
        if sys.platform != "linux" or not shutil.which("cc"):
            pytest.skip("needs Linux and a C compiler")
        command = ["cc", "-shared", "-x", "c", "-", "-o", tmp_path / "mount.so"]
        subprocess.run(command, input=WITHOUT_CHMOD, text=True, check=True)
        environment["LD_PRELOAD"] = str(tmp_path / "mount.so")
    with tempfile.TemporaryDirectory() as folder:  # Unlike pytest's own, any user can reach it.
        paths = [Path(folder, name) for name in ("model.bsk", "rows.bsd", "run.bsk")]
        for path in paths:
            path.write_text("old" * 9999)
            path.chmod(0o666)
        inodes = [path.stat().st_ino for path in paths]
        os.chmod(folder, mode)
        outcome = subprocess.run(
            [sys.executable, "-W", "error", "-c", SAVE_EACH_KIND, folder], env=environment
        )
        os.chmod(folder, 0o700)
        assert (outcome.returncode, sorted(Path(folder).iterdir())) == (0, paths)
        assert (bk.load(paths[0]).rounds, bk.Dataset.load(paths[1]).shape) == (3, (9, 1))
        assert bk.load(paths[2]).rounds == 3
        # The sticky bit stops only a user who does not own the files.
        if mode == 0o555 or (mode == 0o1777 and os.geteuid() == 0):
            assert [path.stat().st_ino for path in paths] == inodes


def test_a_private_file_stays_private(table, tmp_path):
    path = tmp_path / "saved"
    path.touch(0o600)
    for save in (bk.train({}, bk.Dataset(*table), 1).save, xgb.train({}, xgb.DMatrix(*table), 1).save_model):
        save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_xgboost_layer_reports_a_missing_checkpoint_folder_before_training(table, tmp_path):
    saver = xgb.callback.TrainingCheckPoint(tmp_path / "absent", interval=100)
    with pytest.raises(bk.FileError, match="absent"):
        xgb.train({}, xgb.DMatrix(*table), 2, callbacks=[saver])


def test_any_truncation_or_flipped_bit_in_a_saved_dmatrix_is_detected(tmp_path):
    path = tmp_path / "matrix"
    xgb.DMatrix([[1.0], [2.0]], [3, 4], weight=[5, 6]).save_binary(path)
    good = path.read_bytes()
    flips = [
        good[:position] + bytes([good[position] ^ 1 << position % 8]) + good[position + 1 :]
        for position in range(len(good))
    ]
    for bad in flips + [good[:end] for end in range(len(good))]:
        path.write_bytes(bad)
        with pytest.raises(xgb.core.XGBoostError, match="damaged"):
            xgb.DMatrix(path)
