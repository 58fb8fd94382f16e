"""Fitting a rule, saving it and applying it."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bootstrap.errors import BadInput
from job.studies.retention import Rule, arrays, estimate, fit, fitting
from job.studies.retention.exchange import Partition, Sample, best_partition
from job.studies.retention.laws import FITTED_CUTS
from tests.retention import oracle

X = np.random.default_rng(11).standard_normal(4000)
SCORES = np.column_stack([X, X * X - 1])
FRAME = pd.DataFrame(SCORES[:300], columns=["a", "b"])
RULE = Rule(scores=["a", "b"], centres=[[-1, 0], [1, 0], [0, 2]], metric=[[1, 0], [0, 1]])


@pytest.mark.parametrize(("seed", "scales"), [(0, 1), (1, 1), (2, [1e-8, 1e8])])
def test_several_starts_reach_the_best_known_rule(seed, scales):
    result = fit(SCORES * scales, 4, holdout=0, seed=seed)
    assert result.training_retention == pytest.approx(0.735806, abs=1e-6)
    assert oracle.retention(SCORES, result.rule.apply(SCORES * scales)) == pytest.approx(0.735806, abs=1e-6)
    assert (result.training_rows, result.held_out) == (4000, None)


def test_the_fitted_law_is_a_lesser_local_optimum():
    labels = np.digitize(X, FITTED_CUTS)
    assert oracle.retention(SCORES, labels) == pytest.approx(0.733731, abs=1e-6)
    assert Partition(Sample(SCORES, np.ones(4000), 4), labels).improved() is None


def test_the_gain_of_each_move_is_exact_and_no_move_empties_a_cell():
    sample = Sample(SCORES[:20], np.random.default_rng(0).gamma(2, size=20), 4)
    labels = np.array([3, *np.arange(19) % 3])
    before = Partition(sample, labels)
    ratios = before.ratios(slice(None))
    assert (ratios[0] == 1).all()
    for row, cell in np.ndindex(19, 4):
        after = Partition(sample, np.where(np.arange(20) == row + 1, cell, labels))
        assert ratios[row + 1, cell] == pytest.approx(np.exp(after.objective - before.objective))


def test_no_single_move_improves_the_result_on_more_rows_than_the_starts_see():
    sample = Sample(np.random.default_rng(0).standard_normal((6000, 2)), np.ones(6000), 5)
    best = best_partition(sample, 2, np.random.default_rng(0), lambda _: None)
    assert best.ratios(slice(None)).max() < 1 + 1e-10


def test_weights_steer_the_fit():
    x = np.linspace(-6, 6, 4001)
    rule = fit(x, 4, weights=np.exp(-x * x / 2), holdout=0).rule
    # Lloyd and Max's four levels for the normal law.
    assert np.ravel(rule.centres) == pytest.approx([-1.510, -0.4528, 0.4528, 1.510], abs=0.01)


@pytest.mark.parametrize(("most", "training"), [(100_000, 500), (100, 100)])
def test_the_interval_comes_only_from_rows_that_the_fit_never_saw(monkeypatch, most, training):
    monkeypatch.setattr(fitting, "MAX_TRAINING_ROWS", most)
    monkeypatch.setattr(arrays, "CHUNK_VALUES", 128)
    scores = SCORES[:1000].copy()
    result = fit(scores, 4, starts=2)
    keys = np.random.default_rng([0, fitting.SPLIT_STREAM]).random(1000)
    held = keys.argsort().argsort() >= training
    direct = estimate(scores[held], result.rule.apply(scores[held]))
    assert (result.training_rows, result.held_out.n) == (training, 1000 - training)
    assert (result.held_out.lower, result.held_out.upper) == pytest.approx((direct.lower, direct.upper))
    scores[held] += 3
    assert fit(scores, 4, starts=2).rule == result.rule


def test_true_scores_are_measured_and_never_shown_to_the_rule():
    guessed = X + np.random.default_rng(0).standard_normal(4000)
    own, true = fit(guessed, 2, starts=2), fit(guessed, 2, true_scores=X, starts=2)
    assert own.rule == true.rule
    assert (own.of_true_scores, true.of_true_scores) == (False, True)
    assert true.held_out.lower < 1 / np.pi < true.held_out.upper < own.held_out.lower


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cells": 2}, "at least 3 cells"),
        ({"cells": 5000}, "at most 1,000"),
        ({"holdout": 1}, "cannot hold out"),
        ({"scores": SCORES[:5]}, "too few"),
        ({"scores": SCORES[np.arange(100) % 3]}, "only 3 different"),
        ({"scores": np.column_stack([X, 2 * X])}, "dependent"),
        ({"true_scores": X[1:]}, "number of rows"),
    ],
)
def test_a_fit_that_cannot_work(change, cause):
    with pytest.raises(BadInput, match=cause):
        fit(**{"scores": SCORES, "cells": 4} | change)


def test_a_rule_uses_its_metric_sends_ties_to_the_lowest_cell_and_finds_columns_by_name():
    assert RULE.apply([[0, -1], [0.1, -1], [0.9, 1.1]]).tolist() == [0, 1, 1]
    assert RULE.model_copy(update={"metric": [[1, 0], [0, 9]]}).apply([[0.9, 1.1]]).tolist() == [2]
    assert (RULE.apply(FRAME.assign(note="x")[["note", "b", "a"]]) == RULE.apply(SCORES[:300])).all()
    for wrong in (X, FRAME.rename(columns={"a": "c"})):
        with pytest.raises(BadInput, match="not the scores"):
            RULE.apply(wrong)


def test_fit_then_apply_then_estimate(retention):
    FRAME.to_csv("train.csv", index=False)
    found = retention("fit", "train.csv", "--cells", 4, "--holdout", 0, "--out", "rule.json", "--json").json
    assert (found["rule"]["version"], found["held_out"]) == (1, None)
    for out in ("new.csv", "new.tsv", "new.parquet"):
        assert "300 rows" in retention("apply", "rule.json", "train.csv", "--out", out).out
        again = retention("estimate", out, "--label", "cell", "--json").json
        assert again["estimate"] == pytest.approx(found["training_retention"])


def test_the_output_says_which_retention_it_reports(retention):
    FRAME.assign(true=X[:300] ** 3).to_csv("train.csv", index=False)
    command = ["fit", "train.csv", "--cells", 4, "--starts", 2, "--out", "rule.json", "--force"]
    found = retention(*command, "--true-score", "true", "--json").json
    assert (found["retention_of"], found["rule"]["scores"]) == ("true_scores", ["a", "b"])
    assert (found["held_out"]["scores"], found["held_out"]["n"]) == (["true"], 150)
    assert "retention of the true scores" in retention(*command, "--true-score", "true").out
    assert "the scores that the rule sees" in retention(*command, "--plot", "fit.svg").out
    assert "overall" in Path("fit.svg").read_text()


@pytest.fixture
def apply(retention):
    Path("rule.json").write_text(RULE.model_dump_json())
    return lambda table, out, *options: retention("apply", "rule.json", table, "--out", out, *options)


@pytest.mark.parametrize("table", ["table.csv", "table.parquet"])
def test_text_that_a_spreadsheet_would_run_stays_text(apply, table):
    texts = ["=1+1", "+A1", "-1+2", "@SUM(A1)", " =1", "\tx", '=",', "-1.5", "a=b", "007"]
    frame = FRAME[:10].assign(**{"=name": texts})
    frame.to_csv("table.csv", index=False)
    frame.astype({"=name": "category"}).to_parquet("table.parquet")
    assert apply(table, "out.csv").code == 0
    header, *rows = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["a", "b", "'=name", "cell"]
    assert [row[2] for row in rows] == [f"'{text}" for text in texts[:7]] + texts[7:]
    assert [float(row[0]) for row in rows] == frame.a.tolist()


def test_a_text_table_keeps_its_spelling(apply):
    Path("table.csv").write_text("Title\nid;B;A\n007;0,50;-1,25\n")
    apply("table.csv", "out.csv", "--label", "bin")
    assert Path("out.csv").read_text() == "id;B;A;bin\n007;0,50;-1,25;0\n"


def test_nothing_is_destroyed(apply, retention):
    FRAME.to_csv("table.csv", index=False)
    Path("broken.csv").write_text("a,b\n" + "1,2\n" * 300_000 + "1,\n")
    Path("old.csv").write_text("precious")
    Path("link.csv").symlink_to("table.csv")
    Path("twin.csv").hardlink_to("table.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for out in ("table.csv", "link.csv", "twin.csv", "rule.json"):
        apply("table.csv", out, "--force").refused("is an input")
    apply("table.csv", "old.csv").refused("--force")
    apply("table.csv", "new.csv", "--label", "A").refused("has a column called 'A'")
    apply("broken.csv", "old.csv", "--force").refused("row 300002")
    apply("broken.csv", "new.parquet").refused("row 300002")
    retention("fit", "table.csv", "--cells", 3, "--out", "table.csv", "--force").refused("is an input")
    retention("fit", "table.csv", "--cells", 3, "--out", "rule.json").refused("--force")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format version 1"),
        ({"version": None}, "no version"),
        ({"centres": [[1]]}, "2 values each"),
        ({"metric": [[1, 2], [2, 1]]}, "positive definite"),
        ({"metric": [[1, 0.5], [0, 1]]}, "symmetric"),
        ({"scores": ["a", "c"]}, "no column called 'c'"),
    ],
)
def test_a_bad_rule_is_refused(apply, change, cause):
    FRAME.to_csv("table.csv", index=False)
    Path("rule.json").write_text(json.dumps(RULE.model_dump() | change))
    apply("table.csv", "out.csv").refused(cause)
