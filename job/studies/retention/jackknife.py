"""The padded jackknife: steps 3, 4 and 6 of the default interval in docs/retention.md."""

import numpy as np

from job.studies.retention.moments import Floats

LOG, ATANH, POWER = range(3)


class Jackknife:
    """Running sums of g(η_(i)) − g(η) on three scales g: −ln(1 − η), atanh √η and η^(s/2).

    Each shift comes straight from ρ − 1, since the bias correction multiplies its rounding by n. Only exp,
    log and sqrt are used: C libraries agree on their last bit, but not on that of log1p, expm1 or tanh.
    """

    def __init__(self, retention: Floats, dimension: int):
        self.retention = retention
        self.dimension = dimension
        self.rows = 0
        self.total = np.zeros((3, len(retention)))
        self.squares = np.zeros((3, len(retention)))
        self.least = np.full(len(retention), np.inf)
        self.most = np.full(len(retention), -np.inf)
        root = np.sqrt(retention)[:, None]
        self._odds = (retention / (1 - retention))[:, None]
        self._root_share = root / (1 + root)

    def add(self, change: Floats) -> None:
        """Take in ρ − 1 for (R, n) rows."""
        shifts = self._shifts(change)
        self.rows += change.shape[1]
        self.total += shifts.sum(axis=2)
        self.squares += np.vecdot(shifts, shifts)
        self.least = np.minimum(self.least, change.min(axis=1))
        self.most = np.maximum(self.most, change.max(axis=1))

    @property
    def highest(self) -> Floats:
        """The largest delete-one value."""
        value: Floats = self.retention * (1 + self.most) ** (1 / self.dimension)
        return value

    def limits(self, quantile: float) -> tuple[Floats, Floats, Floats]:
        """The lower and upper limits where B has full rank, and the upper limit where it may not."""
        n, retention = self.rows, self.retention
        mean = self.total / n
        variance = (n - 1) / n * np.maximum(self.squares - self.total * mean, 0)
        least, most = np.moveaxis(self._shifts(np.stack([self.least, self.most], axis=1)), 2, 0)
        down, up = (pad + quantile * np.sqrt(variance + pad**2) for pad in (most - mean, mean - least))
        log_centre = -np.log(1 - retention) - (n - 1) * mean[LOG]
        atanh_centre = np.log(1 + np.sqrt(retention)) - np.log(1 - retention) / 2 - (n - 1) * mean[ATANH]
        lower = 1 - np.exp(-np.maximum(log_centre - down[LOG], 0))
        decay = np.exp(-2 * np.maximum(atanh_centre + up[ATANH], 0))
        tanh = (1 - decay) / (1 + decay)
        upper = np.maximum(1 - np.exp(-np.maximum(log_centre + up[LOG], 0)), tanh**2)
        return lower, upper, np.minimum(retention * (1 + up[POWER]) ** (2 / self.dimension), 1)

    def _shifts(self, change: Floats) -> Floats:
        """(3, R, n). The power scale is in units of η^(s/2)."""
        shifts = np.empty((3, *change.shape))
        log, atanh, power = shifts
        np.sqrt(np.add(change, 1, out=power), out=power)
        root = atanh  # √(η_(i)/η) − 1
        if self.dimension == 2:  # the commonest case, where square roots are three times as quick
            np.add(np.sqrt(power, out=root), 1, out=root)
            root *= np.add(power, 1, out=log)
            np.divide(change, root, out=root)
        else:
            np.log(power, out=root)
            root /= self.dimension
            np.exp(root, out=root)
            root -= 1
        power -= 1
        np.subtract(-2, root, out=log)
        log *= root
        log *= self._odds
        log += 1
        np.negative(np.log(log, out=log), out=log)
        # atanh x = ln(1 + x) − ln(1 − x²)/2
        root *= self._root_share
        root += 1
        np.log(root, out=atanh)
        atanh += log * 0.5
        return shifts
