"""`estimate` on regular samples, and on whatever Python users hand it."""

import dataclasses
import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.linalg import eigh
from scipy.special import chdtrc

from bootstrap.errors import BadInput
from job.studies.retention import arrays, cells, estimate
from job.studies.retention.rank import chi_square_tail
from tests.retention import oracle
from tests.support.shared import shared_data

WEIGHTS = np.random.default_rng(5).gamma(3, size=300)


def figures(result):
    return [result.estimate, result.lower, result.upper, result.standard_error, result.rank_test.p_value]


def test_reference_first_replicates():
    for row in json.loads(shared_data("retention/first-replicates.json").read_text())["rows"]:
        result = estimate(*oracle.draw(row["law"], oracle.stream(20260906, row["law"], 100), 100))
        expected = [row[key] for key in ("estimate", "lower", "upper", "standard_error", "rank_p")]
        assert figures(result) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("nuisance", [(), (0,), (0, 2)])
@pytest.mark.parametrize("in_doubt", [False, True])
def test_the_default_interval_equals_a_jackknife_by_refitting(sample, weights, nuisance, in_doubt):
    scores, labels = sample
    if in_doubt:
        scores[:, 1] = np.random.default_rng(1).standard_normal(300)
    labels[17] = 9  # alone in its cell
    deleted = oracle.deleted_by_refitting(scores, labels, weights, nuisance)
    result = estimate(scores, labels, weights=weights, nuisance=nuisance, level=0.99)
    assert result.status == ("rank_in_doubt" if in_doubt else "ok")
    assert result.estimate == pytest.approx(oracle.retention(scores, labels, weights, nuisance))
    assert (result.rank_test.p_value, result.lower, result.upper) == pytest.approx(
        oracle.robust(scores, labels, weights, 0.99, nuisance, deleted), rel=1e-8
    )
    assert len(result.influential_rows) == 5
    for row in result.influential_rows:
        assert (row.label, row.estimate_without) == (labels[row.row], pytest.approx(deleted[row.row]))
    assert result.influential_rows[0].row == np.argmax(abs(deleted - result.estimate))


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_wald(sample, weights):
    result = estimate(*sample, weights=weights, interval="wald", level=0.9)
    found = (result.estimate, result.standard_error, result.lower, result.upper)
    assert found == pytest.approx(oracle.wald(*sample, weights, 0.9))


@pytest.mark.parametrize("nuisance", [(), (1,), (0, 2)])
def test_influence_is_the_derivative_by_a_rows_weight(sample, nuisance):
    w = WEIGHTS / WEIGHTS.sum()
    result = estimate(*sample, weights=WEIGHTS, nuisance=nuisance)
    for row in (0, 150, result.influential_rows[0].row):
        step = 1e-7 * (np.arange(300) == row)
        up, down = (oracle.retention(*sample, w + sign * step, nuisance) for sign in (1, -1))
        assert result.influence[row] == pytest.approx((up - down) / 2e-7, rel=1e-6, abs=1e-7)
    assert w @ result.influence == pytest.approx(0, abs=1e-13)
    assert result.standard_error == pytest.approx(np.linalg.norm(w * result.influence))


@pytest.mark.parametrize("mix", [0, 1e4])
def test_profiled_directions_are_those_of_the_schur_complements(sample, mix):
    scores, labels = sample
    *_, between, total = oracle.moments(scores, labels)
    complements = [np.linalg.inv(np.linalg.inv(matrix)[:2, :2]) for matrix in (between, total)]
    values, vectors = eigh(*complements)
    scores[:, 0] += mix * scores[:, 2]  # redefines the nuisance parameter only
    result = estimate(scores, labels, nuisance=[2])
    assert [direction.retention for direction in result.directions] == pytest.approx(values)
    assert result.estimate == pytest.approx(np.sqrt(values.prod()))
    worst = vectors[:, 0] * np.linalg.norm(scores[:, :2], axis=0)
    assert abs(worst @ result.directions[0].loadings) == pytest.approx(np.linalg.norm(worst))


@pytest.mark.parametrize("scales", [(1e-8, 1, 1e8), (1e8, 1e8, 1e-8), (1e-60, 1e60, -1)])
@pytest.mark.parametrize("nuisance", [(), (0,)])
def test_column_scales_change_nothing(sample, scales, nuisance):
    scores, labels = sample
    expected = figures(estimate(scores, labels, nuisance=nuisance))
    assert figures(estimate(scores * scales, labels, nuisance=nuisance)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("scale", [1e-90, 7, 1e90])
def test_weights_are_not_frequencies(sample, scale):
    assert figures(estimate(*sample, weights=np.full(300, scale))) == pytest.approx(
        figures(estimate(*sample))
    )


def test_rows_of_weight_0_are_dropped_and_counted(sample):
    scores, labels = sample
    kept = labels != 4
    result = estimate(scores, labels, weights=WEIGHTS * kept)
    assert figures(result) == pytest.approx(
        figures(estimate(scores[kept], labels[kept], weights=WEIGHTS[kept]))
    )
    assert (result.n, result.weightless_rows) == (kept.sum(), 300 - kept.sum())
    assert result.cell_counts == dict(enumerate(np.bincount(labels[kept])))
    assert ((result.influence != 0) == kept).all()


def test_chunks_and_blocks_change_nothing(sample, monkeypatch):
    whole = estimate(*sample, weights=WEIGHTS)
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 100)
    monkeypatch.setattr(cells, "BLOCK_VALUES", 1)
    monkeypatch.setattr(cells, "LEAST_BLOCK_ROWS", 7)
    parts = estimate(*sample, weights=WEIGHTS)
    assert figures(parts) == pytest.approx(figures(whole))
    assert parts.influence == pytest.approx(whole.influence)
    assert [row.row for row in parts.influential_rows] == [row.row for row in whole.influential_rows]
    assert parts.cell_counts == whole.cell_counts


def test_a_million_rows_take_little_memory_and_meet_wald():
    generator = np.random.default_rng(0)
    labels = generator.integers(0, 16, 10**6)
    scores = generator.uniform(size=(10**6, 8)) + generator.standard_normal((16, 8))[labels]
    tracemalloc.start()
    result = estimate(scores, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    _, error, lower, upper = oracle.wald(scores, labels)
    assert (result.lower, result.upper) == pytest.approx((lower, upper), abs=error / 10)


def test_the_interval_is_for_the_scores_given_so_a_surrogate_misses_the_truth():
    generator = np.random.default_rng(0)
    true = generator.standard_normal(20_000)
    guessed = true + generator.standard_normal(20_000)
    # The sign of the guess keeps 2/π of the guess, and half of that of the true score.
    of_true, of_guess = estimate(true, guessed > 0), estimate(guessed, guessed > 0)
    assert of_true.lower < 1 / np.pi < of_true.upper < of_guess.lower < 2 / np.pi < of_guess.upper


def test_chi_square_tail():
    freedom = np.repeat([1, 2, 3, 4, 7, 30, 1001, 100_000], 6)
    statistic = freedom * np.tile([0, 1e-9, 0.5, 1, 1.01, 40], 8)
    assert chi_square_tail(statistic, freedom) == pytest.approx(
        chdtrc(freedom, statistic), rel=1e-8, abs=1e-300
    )


@pytest.mark.parametrize(
    "relabel",
    [
        lambda z: z - 2,
        lambda z: (z * 60 - 120).astype(np.int8),
        lambda z: z * 2**60 - 2**62,
        lambda z: z.astype(np.uint64) + (2**64 - 9),
        lambda z: [2**70 + int(label) for label in z],
        lambda z: z / 2,
        lambda z: z[:, None],
        lambda z: np.array(["a", "A", "b", "é", "1"])[z],
        lambda z: [["a", 1, "1", 2.5, -7][label] for label in z],
        lambda z: pd.Series(z).astype(str).astype("category"),
        lambda z: pd.cut(pd.Series(z), 5),
        pa.array,
    ],
)
def test_any_kind_of_label(sample, relabel):
    result = estimate(sample[0], relabel(sample[1]))
    assert figures(result) == pytest.approx(figures(estimate(*sample)))
    assert sorted(json.loads(json.dumps(result.as_json()))["cell_counts"][0]) == ["label", "rows"]


def test_frames_lists_and_tensors(sample):
    import torch

    scores, labels = sample
    expected = pytest.approx(figures(estimate(scores, labels, nuisance=[1])))
    frame = pd.DataFrame(scores, columns=["a", "b", "c"])
    for table in (frame, frame.convert_dtypes(), pa.table(frame)):
        assert figures(estimate(table, pd.Series(labels), nuisance="b")) == expected
    assert figures(estimate(scores.tolist(), labels.tolist(), nuisance=np.array([1]))) == expected
    tensor = torch.tensor(scores, requires_grad=True)
    assert figures(estimate(tensor, torch.tensor(labels), weights=torch.ones(300), nuisance=[1])) == expected
    assert estimate(tensor.bfloat16(), labels).estimate == pytest.approx(oracle.retention(*sample), abs=0.01)


def test_the_result_is_frozen(sample):
    result = estimate(*sample)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.estimate = 1
    assert not result.influence.flags.writeable


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scores": [[1, 2], [3, np.nan], [5, 7]]}, "row 1, column '1': the value is missing"),
        ({"scores": [1, None, 2]}, "row 1, column '0': the value is missing"),
        ({"scores": np.ma.masked_equal([1, 2, 3], 3)}, "row 2, column '0': the value is missing"),
        ({"scores": pd.DataFrame({"s": [1, 2, -np.inf]})}, "row 2, column 's': -inf is not finite"),
        ({"scores": pd.DataFrame({"s": [1, 2, 3], "t": list("xyz")})}, "column 't': 'x' is not a real"),
        ({"scores": pd.DataFrame({"Unnamed: 0": [0, 1, 2], "s": [1, 2, 4]})}, "row index"),
        ({"scores": [1j, 2, 3]}, "not a real number"),
        ({"scores": [1e200, 2, 3]}, "Rescale"),
        ({"scores": [1e-170, 2e-170, 0]}, "'0' are too small"),
        ({"weights": [1e-320] * 3}, "'weights' are too small"),
        ({"scores": [[1, 2], [3]]}, "rectangular"),
        ({"scores": np.zeros((3, 0))}, "0 score columns"),
        ({"scores": np.zeros((3, 2, 2))}, "shape"),
        ({"scores": [], "labels": []}, "no rows"),
        ({"labels": [0, 1]}, "labels do not match"),
        ({"labels": None}, "no labels"),
        ({"labels": ["a", np.nan, "b"]}, "row 1, column 'labels'"),
        ({"labels": pd.Series([1, 2, None], dtype="Int64")}, "row 2, column 'labels'"),
        ({"labels": ["a", "b", pd.NA]}, "row 2, column 'labels'"),
        ({"weights": [1, -2, 1]}, "row 1, column 'weights': the weight -2 is negative"),
        ({"weights": [0, 0, 0]}, "none of positive weight"),
        ({"nuisance": [1]}, "not among the scores"),
        ({"nuisance": [0]}, "every score is a nuisance"),
        ({"level": 95}, "0.95"),
        ({"interval": "bootstrap"}, "'robust' or 'wald'"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(BadInput, match=cause):
        estimate(**{"scores": [1, 2, 4], "labels": [0, 1, 1]} | change)
