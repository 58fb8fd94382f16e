"""The algebra of the estimator, in exact fractions where it is rational, and the product against it."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from job.studies.retention import estimate
from job.studies.retention.moments import Block, Moments
from job.studies.retention.plugin import PlugIn
from tests.retention import oracle
from tests.retention.exact import Exact, determinant


def integer_sample(d, n, cells):
    scores = np.random.default_rng(d).integers(-6, 7, (n, d))
    scores[-1] = scores[0]  # a repeated atom
    return scores, np.resize(cells, n)


# Cell 3 of the first is empty.
SAMPLES = [integer_sample(2, 12, [0, 1, 2, 4]), integer_sample(3, 14, [0, 1, 2, 3])]
exact_samples = pytest.mark.parametrize(("scores", "labels"), SAMPLES, ids=["d=2", "d=3"])


@exact_samples
def test_total_less_between_is_the_scatter_within_cells(scores, labels):
    law = Exact(scores, labels)
    residuals = law.scores - law.own_means
    assert (law.total - law.between == residuals.T @ residuals / len(scores)).all()
    assert 0 < law.ratio < 1
    assert estimate(scores, labels).estimate == pytest.approx(law.retention, rel=1e-14)


@exact_samples
def test_influence_values_sum_to_zero_because_each_term_averages_d(scores, labels):
    law, (n, d) = Exact(scores, labels), scores.shape
    assert sum(law.gains()) == sum(law.costs()) == n * d
    assert sum(law.influences()) == 0
    result = estimate(scores, labels)
    psi = law.retention / d * law.influences().astype(float)
    assert result.influence == pytest.approx(psi, abs=1e-13)
    assert result.standard_error == pytest.approx(np.sqrt(np.sum(psi**2)) / n)


@exact_samples
def test_variance_is_that_of_numerator_less_denominator(scores, labels):
    law, (n, d) = Exact(scores, labels), scores.shape
    (first, both), (_, second) = np.cov(law.gains().astype(float), law.costs().astype(float), bias=True)
    variance = (law.retention / d) ** 2 * (first - 2 * both + second)
    assert n * estimate(scores, labels).standard_error ** 2 == pytest.approx(variance)


@exact_samples
def test_difference_quotients_approach_the_influence_at_first_order(scores, labels):
    law, n = Exact(scores, labels), len(scores)

    def remainder(epsilon):
        weights = np.full(n, (1 - epsilon) / n)
        weights[1] += epsilon
        return (Exact(scores, labels, weights).ratio - law.ratio) / epsilon - law.ratio * law.influences()[1]

    large, middle, small = (remainder(Fraction(1, 2**power)) for power in (10, 11, 12))
    assert [float(large / middle), float(middle / small)] == pytest.approx([2, 2], abs=0.02)


def test_a_declared_empty_cell_counts_for_nothing():
    scores, labels = SAMPLES[0]
    moments = Moments.empty(2, 6)
    moments.add(Block(scores.T[:, None].astype(float), labels[None]))
    assert PlugIn(moments).estimate == pytest.approx([Exact(scores, labels).retention])


def test_rank_of_between_is_at_most_the_cells_and_one_less_if_centred():
    scores = np.array([[3, 1], [1, -2], [-1, 4], [-3, -3]])
    assert (scores.sum(axis=0) == 0).all()
    assert determinant(Exact(scores, [0, 0, 1, 1]).between) == 0
    assert determinant(Exact(scores + 1, [0, 0, 1, 1]).between) > 0
    assert determinant(Exact(scores + 1, [0, 0, 0, 0]).between) == 0
    assert estimate(scores, [0, 0, 1, 1]).estimate == estimate(scores + 1, [0, 0, 0, 0]).estimate == 0
    assert estimate(scores + 1, [0, 0, 1, 1]).estimate > 0


def test_scores_are_never_centred(sample):
    scores, labels = sample
    assert estimate(scores + 5, labels).estimate == pytest.approx(oracle.retention(scores + 5, labels))
    assert estimate(scores + 5, labels).estimate > estimate(scores, labels).estimate + 0.05


def test_one_score_reduces_to_the_scalar_form(sample):
    s, labels = sample[0][:, 0], sample[1]
    own = np.array([s[labels == label].mean() for label in labels])
    eta = np.mean(own**2) / np.mean(s**2)
    result = estimate(s, labels)
    assert result.estimate == pytest.approx(eta)
    assert result.influence == pytest.approx(((1 - eta) * s**2 - (s - own) ** 2) / np.mean(s**2), abs=1e-13)


def test_canonical_correlation_form(sample):
    scores, labels = sample
    n, d = scores.shape
    left, right = (np.linalg.qr(side)[0] for side in (scores, np.eye(5)[labels]))
    a, rho, b = np.linalg.svd(left.T @ right, full_matrices=False)
    u, v = np.sqrt(n) * left @ a, np.sqrt(n) * right @ b.T
    result = estimate(scores, labels)
    assert [direction.retention for direction in result.directions] == pytest.approx(rho[::-1] ** 2)
    assert result.estimate == pytest.approx(np.prod(rho**2) ** (1 / d))
    each = (2 * rho * u * v - rho**2 * (u**2 + v**2)) / rho**2
    assert result.influence == pytest.approx(result.estimate / d * each.sum(axis=1), abs=1e-12)


def test_one_less_each_retention_multiplies_to_wilks_lambda(sample):
    scores, labels = sample[0] - sample[0].mean(axis=0), sample[1]
    within = sum(np.cov(scores[labels == b].T, bias=True) * np.mean(labels == b) for b in range(5))
    losses = [1 - direction.retention for direction in estimate(scores, labels).directions]
    assert np.prod(losses) == pytest.approx(
        np.linalg.det(within) / np.linalg.det(np.cov(scores.T, bias=True))
    )


def test_repeated_canonical_correlations_need_no_care():
    points = (np.array([3 + 1j, 2 - 1j, 5 + 0j, 4 + 2j]) * 1j ** np.arange(4)[:, None]).round().ravel()
    scores, labels = np.column_stack([points.real, points.imag]).astype(int), np.repeat(range(4), 4)
    result, law = estimate(scores, labels), Exact(scores, labels)
    assert result.directions[0].retention == pytest.approx(result.directions[1].retention, abs=1e-14)
    assert result.influence == pytest.approx(law.retention / 2 * law.influences().astype(float), abs=1e-13)


@given(st.integers(0, 2**32), st.integers(0, 5))
def test_a_change_of_parameters_changes_nothing(seed, digits):
    generator = np.random.default_rng(seed)
    scores, labels = oracle.draw("hermite3", generator, 200)
    first, second = np.linalg.qr(generator.standard_normal((2, 3, 3)))[0]
    before = estimate(scores, labels)
    after = estimate(scores @ first @ np.diag(np.logspace(0, digits, 3)) @ second, labels)
    assert after.status == before.status
    assert [after.estimate, after.lower, after.upper] == pytest.approx(
        [before.estimate, before.lower, before.upper], abs=1e-9
    )
    assert after.influence == pytest.approx(before.influence, abs=1e-8)


def test_the_estimate_hides_the_worst_direction_and_the_directions_show_it():
    generator = np.random.default_rng(0)
    scores = generator.standard_normal((4000, 2))
    blurred = scores[:, 1] + 3 * generator.standard_normal(4000)
    result = estimate(scores, np.digitize(scores[:, 0], [-1, 0, 1]) * 2 + (blurred > 0))
    assert result.directions[0].retention < 0.1 < 0.2 < result.lower
    assert result.directions[0].loadings == pytest.approx([0, 1], abs=0.05)
