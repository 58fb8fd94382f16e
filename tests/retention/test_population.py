"""Population values by the product's quadrature, against routes that share nothing with it."""

import json
from itertools import pairwise

import numpy as np
import pytest
from numpy.polynomial import Polynomial
from scipy.integrate import quad_vec
from scipy.special import ndtr

from job.studies.retention.laws import LAWS
from job.studies.retention.population import population
from tests.retention import oracle
from tests.support.shared import shared_data

X = Polynomial([0, 1])


def values_from(expect, dimension):
    """Retention, σ and E|S|⁴, where `expect(f, b)` integrates f(scores) over cell b."""
    cells = range(expect.cells)
    mass = [expect(lambda s: s[0] ** 0, b) for b in cells]
    d = range(dimension)
    means = np.array([[expect(lambda s, j=j: s[j], b) / mass[b] for j in d] for b in cells])
    assert mass @ means == pytest.approx(0, abs=1e-12)
    total = np.array([[sum(expect(lambda s, j=j, k=k: s[j] * s[k], b) for b in cells) for j in d] for k in d])
    between = means.T * mass @ means
    eta = max(np.linalg.det(between) / np.linalg.det(total), 0) ** (1 / dimension)
    pull, precision = means @ np.linalg.pinv(between), np.linalg.inv(total)

    def psi(s, b):
        gain = sum((2 * s[j] - means[b, j]) * pull[b, j] for j in d)
        return (gain - sum(s[j] * s[k] * precision[j, k] for j in d for k in d)) * (eta / dimension)

    assert sum(expect(lambda s, b=b: psi(s, b), b) for b in cells) == pytest.approx(0, abs=1e-12)
    variance = sum(expect(lambda s, b=b: psi(s, b) ** 2, b) for b in cells)
    return eta, variance**0.5, sum(expect(lambda s: sum(s[j] ** 2 for j in d) ** 2, b) for b in cells)


class TruncatedMoments:
    """Integrates a polynomial against the normal density, by the recursion for its moments."""

    def __init__(self, cuts):
        self.edges, self.cells = list(pairwise([-40.0, *cuts, 40.0])), len(cuts) + 1

    def __call__(self, function, cell):
        ends = np.array(self.edges[cell])
        density = np.exp(-(ends**2) / 2) / np.sqrt(2 * np.pi)
        moments = [np.diff(ndtr(ends))[0], -np.diff(density)[0]]
        for k in range(2, 13):
            moments.append((k - 1) * moments[k - 2] - np.diff(ends ** (k - 1) * density)[0])
        coefficients = function([X, X**2 - 1, X**3 - 3 * X]).coef
        return coefficients @ moments[: len(coefficients)]


class AdaptiveQuadrature(TruncatedMoments):
    def __call__(self, function, cell):
        def integrand(x):
            scores, density = oracle.mixture(np.array([x]))
            return function(scores[0]) * density[0]

        return quad_vec(integrand, *self.edges[cell], epsabs=1e-13, epsrel=1e-13)[0]


@pytest.mark.parametrize("name", ["hermite2", "hermite3", "fitted", "mixture"])
def test_two_routes_agree_on_the_regular_laws(name):
    route = AdaptiveQuadrature if name == "mixture" else TruncatedMoments
    found = population(LAWS[name])
    expected = values_from(route(oracle.LAWS[name][2]), found.scores)
    assert (found.retention, found.sigma, found.fourth_moment) == pytest.approx(expected, rel=1e-11)


def test_values_known_by_hand():
    known = {name: population(law) for name, law in LAWS.items()}
    assert [known[name].fourth_moment for name in ("hermite2", "hermite3")] == pytest.approx([83, 4259])
    assert [(known[name].retention, known[name].rank) for name in ("singular2", "singular3")] == [
        (0, 1),
        (0, 2),
    ]
    assert (known["arc"].retention, known["arc"].sigma) == (pytest.approx(9 / 25, abs=1e-14), 0)


def test_mixture_scores_are_bounded():
    law = LAWS["mixture"]
    assert abs(law.observe(law.quadrature()[0]).scores).max() < 1 / 0.25


def test_reference_values():
    for row in json.loads(shared_data("retention/population.json").read_text())["rows"]:
        found = population(LAWS[row["law"]])
        assert found.cell_probabilities == pytest.approx(row["cell_probabilities"], abs=1e-12)
        assert (found.retention, found.sigma) == pytest.approx((row["retention"], row["sigma"]), abs=1e-12)
