"""What kind of sample an estimate came from."""

from enum import StrEnum


class Status(StrEnum):
    """A sample gets the first of these that fits it."""

    SINGULAR_SCORES = "singular_scores"
    TOO_FEW_CELLS = "too_few_cells"
    SINGULAR_INFORMATION = "singular_information"
    SINGULAR_NUISANCE = "singular_nuisance"
    NO_LOSS = "no_loss"
    HINGES_ON_ONE_ROW = "hinges_on_one_row"
    ZERO_VARIANCE = "zero_variance"
    RANK_IN_DOUBT = "rank_in_doubt"
    OK = "ok"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.SINGULAR_SCORES: "The score columns are linearly dependent in this sample, so retention is "
    "undefined and 0 is only a convention. Drop a redundant score, or bring more rows.",
    Status.TOO_FEW_CELLS: "There are no more cells than scores. Where scores have mean zero, as they do at "
    "the reference law, the true retention is then 0 and a positive estimate is noise. Use more cells.",
    Status.SINGULAR_INFORMATION: "The cell means miss some direction of the scores entirely, so the "
    "estimate is exactly 0. Choose cells that vary in that direction.",
    Status.SINGULAR_NUISANCE: "The cell means miss some direction of the nuisance scores entirely. The "
    "estimate jumps under the least change to them, so it has no error bar.",
    Status.NO_LOSS: "The rows equal their cells' means, or so nearly that less than 1e-9 is lost. The sample "
    "cannot tell how much a rarer kind of row would lose.",
    Status.HINGES_ON_ONE_ROW: "Without one of the rows the estimate is 1 or undefined, so the sample cannot "
    "measure its own error. Look at the most influential row, or bring more rows.",
    Status.ZERO_VARIANCE: "Every influence value is 0, so first-order theory gives no error bar.",
    Status.RANK_IN_DOUBT: "The rank test cannot rule out that one direction is lost entirely, so the true "
    "retention may be 0. More rows would tell.",
    Status.OK: "The sample is regular.",
}
