"""The progress bar, warnings and the log."""

import io
import logging
import re
import sys

import pytest
from fitting import fit

import boskage as bk
from boskage._training import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def output_of_fit(monkeypatch, name, stream, data, **params):
    """What a fit writes to `stream`, which replaces `sys.stdout` or `sys.stderr`, as `name` says."""
    with monkeypatch.context() as patch:
        patch.setattr(sys, name, stream)
        bk.train(params, data, 4, evals={"train": data}, callbacks=[lambda env: None])
    return stream.getvalue()


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.usefixtures("no_delay")
@pytest.mark.parametrize(("name", "kind"), [("stderr", Terminal), ("stdout", Notebook)])
def test_a_long_fit_draws_a_bar_and_erases_it(table, monkeypatch, name, kind):
    _, first, *_, last, erased, end = output_of_fit(monkeypatch, name, kind(), bk.Dataset(*table)).split("\r")
    assert re.fullmatch(r"\[={10} {10}\] 2/4 rounds, \d:\d\d left  train rmse [\d.]+", first)
    assert (erased, end) == (" " * len(last.rstrip()), "")


@pytest.mark.usefixtures("no_delay")
@pytest.mark.parametrize(
    ("kind", "verbose"), [(io.StringIO, 1), (Terminal, 0), (Terminal, -1), (Terminal, False)]
)
def test_a_file_or_a_request_for_silence_gets_no_bar(table, monkeypatch, kind, verbose):
    assert output_of_fit(monkeypatch, "stderr", kind(), bk.Dataset(*table), verbose=verbose) == ""


@pytest.mark.usefixtures("no_delay")
def test_the_pilot_shows_its_rounds_unless_silenced(table, monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    bk.Regressor(verbose=0).fit(*table)
    assert sys.stderr.getvalue() == ""
    bk.Regressor().fit(*table)
    second = sys.stderr.getvalue().split("\r")[2]
    assert re.fullmatch(r"Choosing the parameters: run 1, round 2  valid rmse [\d.]+ *", second)


@pytest.mark.usefixtures("no_delay")
def test_ctrl_c_while_the_pilot_draws_ends_the_fit(table, monkeypatch):
    class Interrupted(Terminal):
        def write(self, text):
            raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", Interrupted())
    with pytest.raises(KeyboardInterrupt):
        bk.Regressor().fit(*table)


def test_a_short_fit_shows_nothing(table, monkeypatch):
    assert output_of_fit(monkeypatch, "stderr", Terminal(), bk.Dataset(*table)) == ""


def test_a_plain_fit_does_not_return_to_python_between_rounds(table):
    def calls(rounds):
        events = []
        sys.setprofile(lambda *event: events.append(event))
        try:
            fit(*table, rounds, verbose=0)
        finally:
            sys.setprofile(None)
        return len(events)

    assert calls(200) <= calls(2) + 100


def test_a_parameter_without_effect_is_warned_of_at_the_users_line(table):
    with pytest.warns(UserWarning, match='drop_rate has no effect without boosting="dart"') as caught:
        bk.Regressor(drop_rate=0.3, n_estimators=1).fit(*table)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_log_tells_of_rounds_and_of_stopping(table, caplog):
    caplog.set_level(logging.DEBUG, "boskage")
    model = bk.Regressor(learning_rate=1, early_stopping_rounds=2).fit(*table)
    *rounds, last = caplog.messages
    assert rounds[0] == f"round 0: valid rmse {model.booster_.history['valid']['rmse'][0]:.5g}"
    assert last == f"trained {len(rounds)} of 10000 rounds, and the first {model.best_rounds_} predict"
    caplog.clear()
    model.set_params(verbose=0).fit(*table)
    assert not caplog.messages
