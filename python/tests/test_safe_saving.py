"""A save that fails, or is killed, leaves the file that was there."""

import signal
import stat
import subprocess
import sys

import pytest

import boskage as bk
import boskage.xgboost as xgb

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")

SET_UP = """
import resource, signal, sys, numpy as np, boskage as bk
x, (path, rows) = np.random.default_rng(0).normal(size=(500, 4)), sys.argv[1:]
data = bk.Dataset(x, x[:, 0])
booster = bk.train({}, data, 5)
np.savetxt(rows, x, delimiter=",", header="a,b,c,y", comments="")
"""
SAVES = {
    "model": ("", "booster.save(path)"),
    "export": ("", "booster.save(path, 'onnx')"),
    "dataset": ("", "data.save(path)"),
    "checkpoint": ("", "bk.train({}, data, 5, callbacks=[bk.Checkpoint(path)])"),
    "front": ("import boskage.xgboost as xgb", "xgb.train({}, xgb.DMatrix(x, x[:, 0])).save_model(path)"),
    "command": (
        "from boskage.__main__ import main",
        "sys.argv[1:] = ['train', rows, '--target', 'y', '--n-estimators', '5', '--output', path]\n"
        "sys.exit(main())",
    ),
}


@pytest.mark.parametrize("kind", SAVES)
@pytest.mark.parametrize("is_killed", [False, True], ids=["full disk", "killed"])
def test_the_old_file_outlives_a_save_that_stops_part_way(kind, is_killed, tmp_path):
    path, (imports, save) = tmp_path / "saved", SAVES[kind]
    path.write_text("old")
    # Past the limit a write fails, or the signal kills the process in the midst of it.
    limits = f"""
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if is_killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
"""
    command = [sys.executable, "-c", SET_UP + imports + limits + save, path, tmp_path / "rows.csv"]
    outcome = subprocess.run(command, capture_output=True, text=True)
    assert path.read_text() == "old"
    assert outcome.returncode == (-signal.SIGXFSZ if is_killed else 1)
    if not is_killed:
        assert f"cannot write {path}: File too large" in outcome.stderr
        assert sorted(it.name for it in tmp_path.iterdir()) == ["rows.csv", "saved"]


def test_a_private_file_stays_private(table, tmp_path):
    path = tmp_path / "saved"
    path.touch(0o600)
    for save in (bk.train({}, bk.Dataset(*table), 1).save, xgb.train({}, xgb.DMatrix(*table), 1).save_model):
        save(path)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_front_reports_a_missing_folder_for_checkpoints_before_training(table, tmp_path):
    saver = xgb.callback.TrainingCheckPoint(tmp_path / "absent", interval=100)
    with pytest.raises(bk.FileError, match="absent"):
        xgb.train({}, xgb.DMatrix(*table), 2, callbacks=[saver])


def test_any_cut_or_flipped_bit_in_a_saved_matrix_is_detected(tmp_path):
    path = tmp_path / "matrix"
    xgb.DMatrix([[1.0], [2.0]], [3, 4], weight=[5, 6]).save_binary(path)
    good = path.read_bytes()
    flips = [good[:at] + bytes([good[at] ^ 1 << at % 8]) + good[at + 1 :] for at in range(len(good))]
    for bad in flips + [good[:end] for end in range(len(good))]:
        path.write_bytes(bad)
        with pytest.raises(xgb.core.XGBoostError, match="damaged"):
            xgb.DMatrix(path)
