"""Clopper and Pearson's exact interval for a share. A study's repository may have no scipy."""

from math import exp, lgamma, log, log1p

BISECTIONS = 70


def exact_interval(count: int, total: int, level: float) -> tuple[float, float]:
    tail = (1 - level) / 2
    return _lower_bound(count, total, tail), 1 - _lower_bound(total - count, total, tail)


def _lower_bound(count: int, total: int, tail: float) -> float:
    """The chance under which `count` or more successes have probability `tail`."""
    if count == 0:
        return 0.0
    low, high = 0.0, count / total
    for _ in range(BISECTIONS):
        middle = (low + high) / 2
        if _at_least(count, total, middle) < tail:
            low = middle
        else:
            high = middle
    return low


def _at_least(count: int, total: int, chance: float) -> float:
    """`count` is above the mean, so the terms only fall, and the sum can stop when they no longer matter."""
    ways = lgamma(total + 1) - lgamma(count + 1) - lgamma(total - count + 1)
    term = exp(ways + count * log(chance) + (total - count) * log1p(-chance))
    probability = 0.0
    while probability + term > probability:
        probability += term
        term *= (total - count) / (count + 1) * chance / (1 - chance)
        count += 1
    return probability
