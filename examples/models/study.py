"""Does logistic regression beat a random forest on scikit-learn's breast cancer data?"""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from job.study import Array, Evidence, Findings, Gate, Layout, Measure, Plan, Plot, Series, Study, Table

MODELS = ["logistic regression", "random forest"]


class ComparisonPlan(Plan):
    splits: int
    test_share: float
    trees: int
    min_gain: float
    min_wins: float


class Comparison(Study[ComparisonPlan]):
    def layout(self) -> Layout:
        return Layout(
            axes={"split": [str(split) for split in range(self.plan.splits)], "model": MODELS},
            measures={"accuracy": Measure(axes=["split", "model"])},
        )

    def compute(self, rows: range) -> dict[str, Array]:
        return {"accuracy": np.array([self.accuracies(split) for split in rows])}

    def accuracies(self, split: int) -> list[float]:
        split_seed, forest_seed = self.seed.generator(split).integers(2**32, size=2).tolist()
        features, labels = load_breast_cancer(return_X_y=True)
        train_x, test_x, train_y, test_y = train_test_split(
            features, labels, test_size=self.plan.test_share, stratify=labels, random_state=split_seed
        )
        models = [
            make_pipeline(StandardScaler(), LogisticRegression()),
            RandomForestClassifier(self.plan.trees, random_state=forest_seed),
        ]
        return [model.fit(train_x, train_y).score(test_x, test_y) for model in models]

    def decide(self, evidence: Evidence) -> Findings:
        accuracy = evidence["accuracy"]
        gain = accuracy[:, 0] - accuracy[:, 1]
        gates = [
            Gate.judge("mean gain in accuracy", gain.mean(), ">=", self.plan.min_gain),
            Gate.judge("share of splits won", (gain > 0).mean(), ">=", self.plan.min_wins),
        ]
        means = list(zip(MODELS, accuracy.mean(axis=0), strict=True))
        gains = [Series(label="logistic − forest", x=range(len(gain)), y=gain.tolist())]
        return Findings(
            decision="logistic_wins" if all(gate.passed for gate in gates) else "no_clear_win",
            meaning="The splits share their rows, so this speaks of this data set alone.",
            gates=gates,
            tables=[Table(title="Mean accuracy", columns=["model", "accuracy"], rows=means)],
            plots=[Plot(title="Gain by split", x_label="split", y_label="gain", series=gains, kind="points")],
        )
