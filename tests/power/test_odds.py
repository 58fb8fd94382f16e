from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import betaincinv

from attest.bundle.findings import Gate
from bootstrap.errors import BadInput
from job.pool import TASKS_AHEAD, map_locally
from job.power import plot
from job.power.binomial import exact_interval
from job.power.boards import Board
from job.power.odds import MAX_NAMES, Tally
from job.power.tables import tables


def tally(*boards):
    counted = Tally()
    for gates in boards:
        counted.add(Board(seed="s", preconditions=[], decision="go", gates=gates))
    return counted.odds("study", "s")


@given(st.integers(0, 5000), st.integers(0, 5000), st.sampled_from([0.5, 0.95, 0.999]))
@example(1, 10**8, 0.95)
@example(500_000, 500_000, 0.95)
@example(0, 100, 0.95)
def test_the_interval_is_the_beta_quantiles(hits, misses, level):
    tail = (1 - level) / 2
    lower = betaincinv(hits, misses + 1, tail) if hits else 0
    upper = betaincinv(hits + 1, misses, 1 - tail) if misses else 1
    assert exact_interval(hits, hits + misses, level) == pytest.approx((lower, upper), rel=1e-6)


def test_gates_of_one_name_are_counted_apart():
    odds = tally([Gate.judge("same", 1, ">", 0), Gate.judge("same", 1, ">", 2)])
    assert [(row.count, row.of) for row in odds.gates] == [(1, 1), (0, 1)]


def test_a_bound_that_varies_is_not_shown_as_one_number():
    odds = tally([Gate.judge("gate", 1, ">", 0)], [Gate.judge("gate", 1, ">", 2)])
    assert odds.gates[0].bound is None
    assert "> (varies)" in tables(odds)[1].rows[0]


def test_a_plot_of_many_gates_keeps_the_hardest_and_their_text(tmp_path):
    easy = [Gate.judge(f"easy {number}", 1, ">", 0) for number in range(plot.MAX_ROWS)]
    plot.save_plot(tally([*easy, Gate.judge("$x^$ <b>", 0, ">", 0)]), tmp_path / "odds.svg")
    text = "|".join(ElementTree.parse(tmp_path / "odds.svg").getroot().itertext())
    assert "$x^$ <b>" in text
    assert f"the {plot.MAX_ROWS} hardest of {plot.MAX_ROWS + 1}" in text


def test_names_that_never_repeat_are_refused():
    with pytest.raises(BadInput, match="different decisions and gates"):
        tally([Gate.judge(str(number), 1, ">", 0) for number in range(MAX_NAMES)])


class Counted(list):
    taken = 0

    def __iter__(self):
        for task in super().__iter__():
            self.taken += 1
            yield task


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_pool_keeps_order_and_runs_only_a_little_ahead():
    tasks = Counted(range(200))
    for place, done in enumerate(map_locally(lambda task: -task, tasks, 2)):
        assert done == -place
        assert tasks.taken <= place + 2 * TASKS_AHEAD
    assert place == 199
