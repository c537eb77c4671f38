"""The margins of tables that are predicted again and again while a model grows."""

import hashlib
from collections.abc import Callable, Hashable

from boskage._compat.features import Features
from boskage._compat.model import Floats, Model

_MAX_TABLES = 16


class RunningMargins:
    """It keeps the margins of the last few tables, so that each round is added to them only once.

    A table is known by a digest of its content, since the user may edit or rebuild it between calls.
    Earlier rounds must not change, as they do under DART.
    """

    def __init__(self) -> None:
        # The end of the rounds that were added, and the margins. The table used longest ago comes first.
        self._known: dict[Hashable, tuple[int, Floats]] = {}

    def after(
        self,
        rounds: range,
        features: Features,
        start: Floats,
        trees_of: Callable[[range], Model],
        n_jobs: int | None,
    ) -> Floats:
        """`start` plus those `rounds`. `trees_of` gives some rounds as a model with no intercept or link."""
        key = features.digest, hashlib.sha256(start.tobytes()).digest(), rounds.start
        end, margins = self._known.pop(key, (rounds.start, start))
        if end > rounds.stop:
            end, margins = rounds.start, start
        if end < rounds.stop:
            added = trees_of(range(end, rounds.stop))
            margins = added.predict(features.values, "margin", margins, n_jobs=n_jobs).reshape(start.shape)
        self._known[key] = rounds.stop, margins
        if len(self._known) > _MAX_TABLES:
            del self._known[next(iter(self._known))]
        return margins
