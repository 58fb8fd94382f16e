"""The estimator and its coverage study in plain numpy, one sample at a time, with no code of the product."""

import numpy as np
from scipy.special import chdtrc, ndtri

SIZES = (100, 300, 1000, 3000)
ALPHA = 1.131102585651283
# name: (code, true retention, cuts)
LAWS = {
    "hermite2": (1, 0.6906662615599, (-1, 0, 1)),
    "hermite3": (2, 0.6299693751824, (-1.5, -0.5, 0.5, 1.5)),
    "singular2": (3, 0.0, (0,)),
    "singular3": (4, 0.0, (-0.6, 0.6)),
    "mixture": (5, 0.3303169996539, (-2, -0.5, 1)),
    "fitted": (6, 0.743362805934, (-1.391812018207487, 0.013803958605628417, 1.3752913307035324)),
    "arc": (7, 0.36, ()),
}
MEANS, DEVIATIONS = np.array([-1.5, 1, 0]), np.array([0.8, 0.6, 2.5])


def mixture(x):
    """The scores and the density."""
    parts = np.exp(-(((x[:, None] - MEANS) / DEVIATIONS) ** 2) / 2) / (DEVIATIONS * np.sqrt(2 * np.pi))
    density = parts @ [0.35, 0.25, 0.40]
    return (parts[:, :2] - parts[:, 2:]) / density[:, None], density


def stream(seed, law, n):
    return np.random.default_rng(np.random.SeedSequence([seed, LAWS[law][0], n]))


def draw(law, generator, n):
    """One sample's scores and labels."""
    if law == "arc":
        z = generator.integers(0, 4, size=n)
        point = 1j**z * (25 + 20 * np.exp(1j * (np.pi + ALPHA * (2 * generator.random(n) - 1)))) / 3
        return np.column_stack([point.real, point.imag]), z
    if law == "mixture":
        component = np.digitize(generator.random(n), [0.35, 0.60])
        x = MEANS[component] + DEVIATIONS[component] * generator.standard_normal(n)
        scores = mixture(x)[0]
    else:
        x = generator.standard_normal(n)
        scores = np.column_stack([x, x**2 - 1, *([x**3 - 3 * x] if law.endswith("3") else [])])
    labels = np.digitize(x, LAWS[law][2])
    return scores, np.array([3, 0, 2, 1])[labels] if law == "fitted" else labels


def moments(scores, labels, weights=None):
    """Normalized weights, each row's cell, cell masses, cell means, B and V."""
    w = np.full(len(scores), 1 / len(scores)) if weights is None else weights / weights.sum()
    cells = np.unique(labels, return_inverse=True)[1]
    p = np.bincount(cells, w)
    c = np.column_stack([np.bincount(cells, w * column) for column in scores.T]) / p[:, None]
    return w, cells, p, c, (c.T * p) @ c, (scores.T * w) @ scores


def retention(scores, labels, weights=None, nuisance=()):
    *_, between, total = moments(scores, labels, weights)
    block = np.ix_(nuisance, nuisance)
    ratio = np.linalg.det(between) / np.linalg.det(total)
    if nuisance:
        ratio /= np.linalg.det(between[block]) / np.linalg.det(total[block])
    return max(ratio, 0) ** (1 / (scores.shape[1] - len(nuisance)))


def wald(scores, labels, weights=None, level=0.95):
    """The estimate, its standard error, and the lower and upper limits."""
    w, cells, _, c, between, total = moments(scores, labels, weights)
    d = scores.shape[1]
    eta = max(np.linalg.det(between) / np.linalg.det(total), 0) ** (1 / d)
    own = c[cells]
    b = np.sum((2 * scores - own) * (own @ np.linalg.inv(between)), axis=1)
    b -= np.sum(scores * (scores @ np.linalg.inv(total)), axis=1)
    error = np.sqrt(np.sum((w * eta / d * b) ** 2))
    margin = ndtri((1 + level) / 2) * error
    return eta, error, eta - margin, eta + margin


def deleted_by_refitting(scores, labels, weights=None, nuisance=()):
    keeps = ~np.eye(len(scores), dtype=bool)
    return np.array(
        [retention(scores[k], labels[k], None if weights is None else weights[k], nuisance) for k in keeps]
    )


def robust(scores, labels, weights=None, level=0.95, nuisance=(), deleted=None):
    """The rank test's p-value, and the lower and upper limits. With a nuisance, `deleted` must be given."""
    w, cells, p, c, between, total = moments(scores, labels, weights)
    (n, d), q = scores.shape, ndtri((1 + level) / 2)
    s, eta = d - len(nuisance), retention(scores, labels, weights, nuisance)
    whiten = np.linalg.inv(np.linalg.cholesky(total))
    spectrum, rotate = np.linalg.eigh(whiten @ between @ whiten.T)
    y, c = scores @ whiten.T @ rotate, c @ whiten.T @ rotate
    if deleted is None:
        r, rest = y - c[cells], p[cells] - w
        k = np.divide(w * p[cells], rest, out=np.zeros(n), where=rest > 1e-15)
        yy, rr, yr = (np.sum(u * v / spectrum, axis=1) for u, v in [(y, y), (r, r), (y, r)])
        rho = ((1 - w * yy) * (1 + k * rr) + w * k * yr**2) / (1 - w * np.sum(y * y, axis=1))
        deleted = eta * np.maximum(rho, 0) ** (1 / d)

    scaled = p[:, None] * c / np.sqrt(np.bincount(cells, (w * y[:, 0]) ** 2))[:, None]
    residual = scaled[:, 0] - scaled[:, 1:] @ np.linalg.lstsq(scaled[:, 1:], scaled[:, 0])[0]
    p_value = chdtrc(len(p) - d + 1, residual @ residual) if len(p) >= d else 1.0

    def margins(g):
        t = g(deleted)
        v, above, below = (n - 1) * t.var(), t.max() - t.mean(), t.mean() - t.min()
        centre = g(eta) - (n - 1) * (t.mean() - g(eta))
        return centre, above + q * np.sqrt(v + above**2), below + q * np.sqrt(v + below**2)

    if p_value > 1 - level:
        return p_value, 0.0, min(1, eta ** (s / 2) + margins(lambda x: x ** (s / 2))[2]) ** (2 / s)
    centre, down, up = margins(lambda x: -np.log(1 - x))
    other_centre, _, other_up = margins(lambda x: np.arctanh(np.sqrt(x)))
    upper = max(1 - np.exp(-max(centre + up, 0)), np.tanh(max(other_centre + other_up, 0)) ** 2)
    return p_value, 1 - np.exp(-max(centre - down, 0)), upper


def coverage(seed, laws=tuple(LAWS), sizes=SIZES, replicates=2000, interval="both"):
    """One row of hit counts for each law and size."""
    rows = []
    for law in laws:
        truth = LAWS[law][1]
        for n in sizes:
            generator, wald_hits, robust_hits = stream(seed, law, n), 0, 0
            for _ in range(replicates):
                sample = draw(law, generator, n)
                *_, lower, upper = wald(*sample)
                wald_hits += int(lower <= truth <= upper)
                if interval == "both":
                    _, lower, upper = robust(*sample)
                    robust_hits += int(lower <= truth <= upper)
            hits = {"wald_hits": wald_hits, "robust_hits": robust_hits if interval == "both" else None}
            rows.append({"law": law, "n": n} | hits)
    return rows
