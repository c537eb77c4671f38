"""The margins of tables that a script predicts again after every round."""

import hashlib
from collections.abc import Callable, Hashable

from boskage._compat.features import Features
from boskage._compat.model import Floats, Model

_MAX_TABLES = 16


class PredictionCache:
    """Keeps the margins of the last few tables, so that each round is added to them only once.

    Without it, such a loop would take time quadratic in the rounds. A table is recognised by a digest of its
    content, because the script may edit or rebuild it between calls. Earlier rounds must not change, so it
    cannot serve DART.
    """

    def __init__(self) -> None:
        # The end of the rounds added so far, and the margins. The least recently used table comes first.
        self._entries: dict[Hashable, tuple[int, Floats]] = {}

    def margins(
        self,
        features: Features,
        base_margins: Floats,
        rounds: range,
        trees_of: Callable[[range], Model],
        n_jobs: int | None,
    ) -> Floats:
        """`base_margins` plus these `rounds`. `trees_of` gives some rounds, without intercept or link."""
        key = features.digest, hashlib.sha256(base_margins.tobytes()).digest(), rounds.start
        end, margins = self._entries.pop(key, (rounds.start, base_margins))
        if end > rounds.stop:
            end, margins = rounds.start, base_margins
        if end < rounds.stop:
            new_trees = trees_of(range(end, rounds.stop))
            margins = new_trees.predict(features.values, "margin", margins, n_jobs=n_jobs)
        self._entries[key] = rounds.stop, margins
        if len(self._entries) > _MAX_TABLES:
            del self._entries[next(iter(self._entries))]
        return margins
