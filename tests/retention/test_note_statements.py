"""What retention means, and the corners of the theory that the other files do not reach."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from job.execution import on_processes, run_study
from job.studies.retention import Status, estimate
from job.studies.retention.laws import LAWS
from job.studies.retention.moments import Block, Moments
from job.studies.retention.plugin import PlugIn
from job.studies.retention.population import population
from job.studies.retention.study import Coverage, CoveragePlan
from job.study import Seed
from tests.retention import oracle
from tests.retention.exact import Exact, form, inverse


def test_retention_compares_the_fisher_information_of_the_counts_with_that_of_the_events():
    """These are the scores of a normal mean and log deviation, whose information is diag(1, 2)."""

    def masses(mean, log_deviation):
        return np.diff(stats.norm.cdf([-np.inf, -1, 0, 1, np.inf], mean, np.exp(log_deviation)))

    slopes = np.array([masses(*step) - masses(*-step) for step in 1e-5 * np.eye(2)]) / 2e-5
    of_counts = slopes / masses(0, 0) @ slopes.T
    expected = np.sqrt(np.linalg.det(of_counts) / 2)
    assert population(LAWS["hermite2"]).retention == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "cells", "retention", "sigma"),
    [
        ("hermite2", [0.159, 0.341, 0.341, 0.159], 0.690666, 0.673175),
        ("hermite3", [0.067, 0.242, 0.383, 0.242, 0.067], 0.629969, 1.624099),
        ("mixture", [0.178, 0.305, 0.254, 0.263], 0.330317, 0.621795),
        ("fitted", [0.424, 0.085, 0.410, 0.082], 0.743363, 0.557001),
    ],
)
def test_published_population_values(name, cells, retention, sigma):
    found = population(LAWS[name])
    assert found.cell_probabilities == pytest.approx(cells, abs=5e-4)
    assert (found.retention, found.sigma) == pytest.approx((retention, sigma), abs=5e-7)


def test_the_mixtures_published_bound_and_fourth_moment():
    law = LAWS["mixture"]
    assert abs(law.observe(law.quadrature()[0]).scores).max() == pytest.approx(2.5, abs=1e-12)
    assert population(law).fourth_moment == pytest.approx(22.2, abs=0.05)


def test_the_variance_estimate_is_consistent():
    result = estimate(*oracle.draw("mixture", np.random.default_rng(0), 400_000))
    assert result.standard_error * np.sqrt(result.n) == pytest.approx(0.621795, rel=0.01)


@pytest.mark.parametrize("d", [2, 3, 4])
def test_two_atoms_a_cell_give_zero_variance_in_more_dimensions(d):
    axes = np.eye(d, dtype=int)
    scores = np.array([a * axes[j] + b * axes[j - 1] for j in range(d) for a in (3, -3) for b in (4, -4)])
    labels = np.repeat(range(2 * d), 2)
    assert not Exact(scores, labels).influences().any()
    result = estimate(np.tile(scores, (9, 1)), np.tile(labels, 9))
    assert (result.status, result.estimate) == (Status.ZERO_VARIANCE, pytest.approx(9 / 25))


@pytest.mark.parametrize(
    ("points", "weights"),
    [([5, 45], [9, 1]), ([5, 25 + 20j, 25 - 20j], [8, 1, 1]), ([5, 13 + 16j, 13 - 16j], [2, 1, 1])],
)
def test_any_law_on_the_circle_with_the_right_mean_has_zero_variance(points, weights):
    """At three times the scale, the circle is |s − 25| = 20 and the mean is 9."""
    turned = np.outer([1, 1j, -1, -1j], points).ravel()
    scores, labels = np.column_stack([turned.real, turned.imag]), np.repeat(range(4), len(points))
    result = estimate(scores, labels, weights=np.tile(weights, 4))
    assert (result.status, result.estimate) == (Status.ZERO_VARIANCE, pytest.approx(9 / 25))


def test_an_ellipsoid_can_be_one_point_although_information_is_lost():
    scores, labels = np.array([(2, 0), (-2, 0), (0, 1), (0, 3), (0, -1), (0, -3)]), [0, 1, 2, 2, 3, 3]
    law = Exact(scores, labels)
    pull = law.own_means @ inverse(law.between)
    assert law.ratio == Fraction(4, 5)
    assert not form(pull, law.total - law.between, pull)[:2].any()
    assert (pull @ law.total == law.scores)[:2].all()
    influence = estimate(np.tile(scores, (9, 1)), np.tile(labels, 9)).influence
    assert influence[:2] == pytest.approx(0, abs=1e-13)
    assert abs(influence[2:6]).min() > 0.1


def test_a_lossless_law_gives_1_on_any_cells_that_span_and_has_no_influence():
    corners = np.array([(1, 0), (0, 7), (-1, -7)])
    assert not Exact(corners, [0, 1, 2]).influences().any()
    for labels in ([0, 1], [0, 2, 2, 2], [1, 1, 2], [0, 1, 1, 1, 2]):
        result = estimate(corners[labels], labels, interval="wald")
        assert (result.estimate, result.lower) == (pytest.approx(1), None)


def test_on_the_arc_the_width_shrinks_as_1_over_n():
    generator = np.random.default_rng(0)

    def scaled_error(n):
        return n * np.median([estimate(*oracle.draw("arc", generator, n)).standard_error for _ in range(100)])

    assert scaled_error(2500) == pytest.approx(scaled_error(100), rel=0.25)


def test_with_two_scores_and_two_cells_the_scaled_estimate_is_half_normal():
    """Its mean is 2/π, which fixes the scale."""
    x = np.random.default_rng(0).standard_normal((1000, 1000))
    moments = Moments.empty(2, 2, len(x))
    moments.add(Block(np.array([x, x * x - 1]), (x >= 0).astype(int)))
    scaled = np.sqrt(1000) * PlugIn(moments).estimate
    assert stats.kstest(scaled, stats.halfnorm(scale=np.sqrt(2 / np.pi)).cdf).statistic < 0.05


def test_a_users_wald_interval_is_cut_to_the_range_of_retention():
    scores, labels = np.tile([1.0, -1.0], 20), np.arange(40) % 2
    scores[[0, 3]] = 1.5, -1.1
    *_, lower, upper = oracle.wald(scores[:, None], labels)
    result = estimate(scores, labels, interval="wald")
    assert upper > 1
    assert (result.lower, result.upper) == (pytest.approx(lower), 1)


def test_an_interval_that_covers_too_often_is_not_said_to_be_near_its_level():
    plan = CoveragePlan(laws=["arc"], sizes=[300], replicates=200)
    findings = run_study(Coverage(plan, Seed("1")), on_processes(1)).result.findings
    assert findings.gates[0].figure > 0.98
    assert "falls at most 3 points short of its level" in findings.meaning
