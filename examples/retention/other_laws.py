"""Prints the coverage of both intervals on laws outside the coverage study. Add your own to `LAWS`.

Each law maps a generator and a size to scores, labels and perhaps weights. Its true retention is taken
from one sample of ten million rows.
"""

import numpy as np

from job.studies.retention import estimate

SIZES, REPLICATES = (100, 300, 1000), 2000


def on_line(draw, score, cuts):
    def law(generator, n):
        x = draw(generator, n)
        return np.column_stack(score(x)), np.digitize(x, cuts), None

    return law


def normal(generator, n):
    return generator.standard_normal(n)


def orthants(generator, n):
    x = generator.standard_normal((n, 4))
    return x, (x > 0) @ [1, 2, 4, 8], None


def correlation(generator, n):
    x, y = generator.standard_normal((2, n))
    return np.column_stack([x * y, x]), 2 * np.digitize(x, [-0.5, 0.5]) + (y > 0), None


def peak(generator, n):
    x = np.where(generator.random(n) < 0.15, generator.standard_normal(n), generator.uniform(-8, 8, n))
    bump = np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    scores = np.array([bump - 1 / 16, 0.15 * bump * x, 0.15 * bump * (x * x - 1)]) / (0.15 * bump + 0.85 / 16)
    return scores.T, np.digitize(x, [-3, -1.5, -0.5, 0.5, 1.5, 3]), None


def hermite3_with_more_tail(generator, n):
    x = 2 * generator.standard_normal(n)
    scores = np.column_stack([x, x**2 - 1, x**3 - 3 * x])
    return scores, np.digitize(x, [-1.5, -0.5, 0.5, 1.5]), np.exp(-3 * x * x / 8)


LAWS = {
    "normal location": on_line(normal, lambda x: [x], [0]),
    "normal scale": on_line(normal, lambda x: [x * x - 1], [-1.5, -0.7, 0.7, 1.5]),
    "lognormal score": on_line(normal, lambda x: [np.exp(x) - np.exp(0.5)], [-0.67, 0, 0.67]),
    "exponential": on_line(lambda g, n: g.exponential(size=n), lambda x: [x - 1], [0.29, 0.69, 1.39]),
    "Poisson": on_line(lambda g, n: g.poisson(2, n), lambda x: [x / 2 - 1], [0.5, 2.5]),
    "gamma": on_line(
        lambda g, n: g.gamma(2, size=n), lambda x: [np.log(x) - 1 + np.euler_gamma, x - 2], [0.8, 1.4, 2, 3]
    ),
    "Gumbel": on_line(
        lambda g, n: g.gumbel(size=n),
        lambda x: [1 - np.exp(-x), x - x * np.exp(-x) - 1],
        [-0.5, 0.1, 0.7, 1.5],
    ),
    "Student's t, 4": on_line(
        lambda g, n: g.standard_t(4, n),
        lambda x: [5 * x / (4 + x * x), 5 * x * x / (4 + x * x) - 1],
        [-1.1, -0.46, 0, 0.46, 1.1],
    ),
    "Cauchy": on_line(
        lambda g, n: g.standard_cauchy(n),
        lambda x: [2 * x / (1 + x * x), (x * x - 1) / (1 + x * x)],
        [-2, -0.5, 0.5, 2],
    ),
    "correlation": correlation,
    "peak on a background": peak,
    "four normal means": orthants,
    "hermite3, tails oversampled": hermite3_with_more_tail,
}


def measure(law, generator, n):
    scores, labels, weights = law(generator, n)
    return estimate(scores, labels, weights=weights)


for position, (name, law) in enumerate(LAWS.items()):
    generator = np.random.default_rng(position)
    truth = measure(law, generator, 10**7).estimate
    figures = []
    for n in SIZES:
        results = [measure(law, generator, n) for _ in range(REPLICATES)]
        wald = np.mean([abs(r.estimate - truth) <= 1.96 * r.standard_error for r in results])
        default = np.mean([r.lower <= truth <= r.upper for r in results])
        figures.append(f"{wald:.2f} → {default:.2f}")
    print(f"| {name} | {' | '.join(figures)} |", flush=True)
