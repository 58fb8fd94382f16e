"""A repository with a study that takes no time."""

from attest.author.scaffold import starter_files

STUDY = """
import numpy as np

from job.study import Findings, Gate, Layout, Measure, Plan, Plot, Series, Study, Table

{imports}


class Coins(Study[Plan]):
    def preconditions(self):
        return [Gate.judge("coins in the purse", {coins}, ">=", 1)]

    def layout(self):
        return Layout(axes={{"coin": ["a", "b", "c", "d"]}}, measures={{"draw": Measure(axes=["coin"])}})

    def compute(self, rows):
        draws = np.array([self.seed.generator(row).random() for row in rows])
        {compute}
        return {{"draw": draws}}

    def decide(self, evidence):
        draws = evidence["draw"].tolist()
        gate = Gate.judge("mean draw", sum(draws) / 4, ">", 0.5)
        series = Series(label="draw", x=[1, 2, 3, 4], y=draws)
        return Findings(
            decision="heads" if gate.passed else "tails",
            gates=[gate],
            tables=[Table(title="Draws", columns=["coin", "draw"], rows=list(zip("abcd", draws)))],
            plots=[Plot(title="Draws", x_label="coin", y_label="draw", series=[series])],
        )
"""

PROTOCOL = """\
# A comment that a freeze must keep.
version = 1

[beacon]
kind = "{beacon}"
{certificates}

[studies.coins]
entry = "study:Coins"
domain = "coins-v1"
{extra}
"""


def study_files(*, imports="", compute="pass", coins="4", beacon="nist", extra=""):
    certificates = f'certificates = ["{"0" * 128}"]' if beacon == "nist" else ""
    return starter_files() | {
        "study.py": STUDY.format(imports=imports, compute=compute, coins=coins).encode(),
        "protocol.toml": PROTOCOL.format(beacon=beacon, certificates=certificates, extra=extra).encode(),
    }
