"""Where first-order theory fails: σ = 0, η = 1 and a singular B. No such sample gets a confident number."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from job.studies.retention import Status, estimate
from job.studies.retention.laws import Arc
from job.studies.retention.moments import Block, Moments
from job.studies.retention.plugin import PlugIn
from tests.retention import oracle
from tests.retention.exact import Exact, form, inverse

ATOMS = np.array([(3, 4), (3, -4), (-4, 3), (4, 3), (-3, -4), (-3, 4), (4, -3), (-4, -3)])
ATOM_CELLS = np.repeat(range(4), 2)


def assert_says_nothing(scores, labels, status, **options):
    result, wald = estimate(scores, labels, **options), estimate(scores, labels, interval="wald", **options)
    assert (result.status, result.lower, result.upper) == (status, 0, 1)
    assert (wald.status, wald.lower, wald.upper) == (status, None, None)
    return result


def test_influence_is_distance_from_an_ellipsoid_on_an_anisotropic_law():
    law = Exact(np.random.default_rng(1).integers(-5, 6, (12, 2)) @ [[3, 1], [0, 2]], np.arange(12) % 4)
    pull = law.own_means @ inverse(law.between)
    offsets = law.scores - pull @ law.total
    radii = form(pull, law.total - law.between, pull)
    assert (radii > 0).all()
    assert (law.influences() == radii - form(offsets, inverse(law.total), offsets)).all()


def test_two_atoms_a_cell_give_zero_variance():
    law = Exact(ATOMS, ATOM_CELLS)
    assert (law.total == Fraction(25, 2) * np.eye(2, dtype=int)).all()
    assert (law.between == Fraction(9, 2) * np.eye(2, dtype=int)).all()
    assert law.ratio == Fraction(81, 625)
    assert not law.influences().any()
    result = assert_says_nothing(np.tile(ATOMS, (20, 1)), np.tile(ATOM_CELLS, 20), Status.ZERO_VARIANCE)
    assert (result.estimate, result.standard_error) == (pytest.approx(9 / 25), None)


def test_influence_vanishes_on_the_whole_circle_and_only_there():
    law = Exact(ATOMS, ATOM_CELLS)
    for s in np.random.default_rng(0).integers(-20, 20, (12, 2)).astype(object):
        c = law.own_means[0]
        influence = form(2 * s - c, inverse(law.between), c) - form(s, inverse(law.total), s)
        assert influence == -Fraction(2, 25) * (
            (s[0] - Fraction(25, 3)) ** 2 + s[1] ** 2 - Fraction(20, 3) ** 2
        )


def test_an_atomless_arc_has_zero_variance_but_a_cell_with_a_density_does_not():
    assert np.sin(Arc.HALF_ANGLE) / Arc.HALF_ANGLE == pytest.approx(4 / 5, abs=1e-15)
    generator = np.random.default_rng(0)
    scores, labels = oracle.draw("arc", generator, 100_000)
    assert len(np.unique(scores, axis=0)) == len(scores)
    assert estimate(scores, labels).influence.std() < 0.01
    scores[labels == 0] += generator.standard_normal((np.sum(labels == 0), 2))
    assert estimate(scores, labels).influence.std() > 0.05


def test_for_one_score_the_ellipsoid_is_two_points():
    # With η = 3/4 they are c/(1 ∓ 1/2), and the weights give each cell the mean c = ±3.
    scores, labels, weights = [6, 2, -6, -2], [0, 0, 1, 1], [1, 3, 1, 3]
    assert assert_says_nothing(
        scores, labels, Status.ZERO_VARIANCE, weights=weights
    ).estimate == pytest.approx(0.75)


CORNERS = np.array([(0.1, 0), (0, 0.7), (-0.1, -0.7)])


@pytest.mark.parametrize("rows", [3, 30, 300_000])
def test_rows_at_their_cell_means_lose_nothing_and_claim_no_precision(rows):
    labels = np.arange(rows) % 3
    result = assert_says_nothing(CORNERS[labels], labels, Status.NO_LOSS)
    assert (result.estimate, result.standard_error) == (pytest.approx(1), None)


def test_a_sample_of_that_law_in_one_cell_is_singular_and_never_reported_as_1():
    result = assert_says_nothing(CORNERS[[2] * 5], [2] * 5, Status.SINGULAR_SCORES)
    assert (result.estimate, result.standard_error, result.directions) == (0, None, ())


@pytest.mark.parametrize("scale", [1, 1e-8, 1e8])
@pytest.mark.parametrize("mix", [(0, 0), (1, 0), (0.3, -0.7)])
def test_a_dependent_column_is_never_projected_out(sample, scale, mix):
    scores, labels = sample
    scores[:, 2] = scale * (scores[:, :2] @ mix).astype(np.float32)
    assert assert_says_nothing(scores, labels, Status.SINGULAR_SCORES).estimate == 0


def test_a_singular_between_matrix_gives_exactly_0_and_an_honest_upper_limit():
    x = np.random.default_rng(0).standard_normal(100)
    x = np.concatenate([x, -x])
    scores, labels = np.column_stack([x, x * x - 1]) @ [[1, 0.3], [0.7, 1]], np.digitize(abs(x), [0.5, 1])
    result = estimate(scores, labels)
    assert (result.status, result.estimate, result.lower) == (Status.SINGULAR_INFORMATION, 0, 0)
    assert (result.directions[0].retention, result.standard_error) == (0, None)
    deleted = oracle.deleted_by_refitting(scores, labels)
    with np.errstate(all="ignore"):
        assert result.upper == pytest.approx(oracle.robust(scores, labels, deleted=deleted)[2], abs=1e-6)
    assert estimate(scores, labels, interval="wald").lower is None
    profiled = assert_says_nothing(
        np.column_stack([x, x * x - 1]), labels, Status.SINGULAR_NUISANCE, nuisance=[0]
    )
    assert profiled.estimate == pytest.approx(estimate(x * x - 1, labels).estimate)


@pytest.mark.parametrize("cells", [1, 2])
def test_fewer_cells_than_scores_give_exactly_0(sample, cells):
    assert assert_says_nothing(sample[0], sample[1] % cells, Status.TOO_FEW_CELLS).estimate == 0


def test_as_many_cells_as_scores_give_the_plug_in_and_say_that_the_truth_is_0():
    scores, labels = oracle.draw("singular2", np.random.default_rng(0), 200)
    result = estimate(scores, labels)
    assert result.status == Status.TOO_FEW_CELLS
    assert "true retention is then 0" in result.status.meaning
    assert result.estimate == pytest.approx(oracle.retention(scores, labels))
    assert (result.lower, result.upper) == pytest.approx((0, oracle.robust(scores, labels)[2]))
    assert estimate(scores, labels, interval="wald").upper is None


def test_wald_is_withheld_where_the_rank_is_in_doubt():
    x = np.random.default_rng(0).standard_normal(500)
    scores, labels = np.column_stack([x, x * x - 1]), np.digitize(abs(x), [0.5, 1, 1.5])
    result, wald = estimate(scores, labels), estimate(scores, labels, interval="wald")
    assert (result.status, result.lower, wald.lower, wald.upper) == (Status.RANK_IN_DOUBT, 0, None, None)
    assert 0 < result.estimate < result.upper < 1


def test_a_deleted_value_of_1():
    labels = np.arange(60) % 3
    scores = CORNERS[labels]
    scores[7] += 0.1
    leader = assert_says_nothing(scores, labels, Status.HINGES_ON_ONE_ROW).influential_rows[0]
    assert (leader.row, leader.estimate_without) == (7, pytest.approx(1))


def test_a_deleted_value_that_is_undefined(sample):
    scores, labels = sample
    scores[:, 2] = np.arange(300) == 41
    leader = assert_says_nothing(scores, labels, Status.HINGES_ON_ONE_ROW).influential_rows[0]
    assert (leader.row, leader.estimate_without) == (41, None)


@given(st.data(), st.integers(1, 12), st.integers(1, 3))
def test_any_small_sample_gets_a_status_and_no_interval_of_zero_width(data, n, d):
    scores = data.draw(arrays(int, (n, d), elements=st.integers(-2, 2), fill=st.nothing()))
    labels = data.draw(arrays(int, n, elements=st.integers(0, 4), fill=st.nothing()))
    result = estimate(scores * 0.1, labels, nuisance=range(data.draw(st.integers(0, d - 1))))
    assert 0 <= result.estimate <= 1
    assert 0 <= result.lower < result.lower + 1e-3 < result.upper <= 1


@pytest.mark.parametrize(("d", "rank"), [(1, 0), (2, 1), (3, 1), (3, 2)])
def test_at_a_singular_law_the_estimate_shrinks_as_n_to_the_missing_share_of_rank(d, rank):
    generator = np.random.default_rng(d + rank)

    def scaled_median(n):
        cells = generator.integers(0, 6, (1000, n))
        scores = generator.standard_normal((d, 1000, n))
        scores[:rank] += np.array([np.cos(cells * np.pi / 3), np.sin(cells * np.pi / 3)])[:rank]
        moments = Moments.empty(d, 6, 1000)
        moments.add(Block(scores, cells))
        estimates = PlugIn(moments).estimate
        assert estimates.min() > 0
        return n ** ((d - rank) / d) * np.median(estimates)

    assert scaled_median(2000) == pytest.approx(scaled_median(200), rel=0.12)
