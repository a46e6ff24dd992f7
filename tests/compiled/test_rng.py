"""Each draw against scipy's distribution."""

import numpy as np
import pytest
from scipy import stats

from reinforced.compiled import Rng

CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("uniform", (-2, 3), stats.uniform(-2, 5)),
    ("normal", (1, 3), stats.norm(1, 3)),
    ("exponential", (4,), stats.expon(scale=4)),
]
COUNTS = [
    ("integers", (5,), stats.randint(0, 5)),
    ("integers", (-2, 2, True), stats.randint(-2, 3)),
    *(("poisson", (mean,), stats.poisson(mean)) for mean in (0.3, 15.9, 16.5, 3000)),
    *(("binomial", pair, stats.binom(*pair)) for pair in [(2, 0.7), (40, 0.5), (9000, 0.99), (10**9, 1e-8)]),
]


def draws(name, arguments, count=4000):
    draw = getattr(Rng(np.ones(1, np.int64)), name)
    with np.errstate(over="ignore"):
        return np.array([draw(*arguments) for _ in range(count)])


@pytest.mark.parametrize(("name", "arguments", "expected"), CONTINUOUS)
def test_a_number_follows_its_distribution(name, arguments, expected):
    assert stats.kstest(draws(name, arguments), expected.cdf).pvalue > 1e-3


@pytest.mark.parametrize(("name", "arguments", "expected"), COUNTS)
def test_a_count_follows_its_distribution(name, arguments, expected):
    counts = draws(name, arguments)
    spread_out = expected.cdf(counts) - expected.pmf(counts) * np.random.default_rng(0).random(len(counts))
    assert counts.dtype == np.int64
    assert stats.kstest(spread_out, "uniform").pvalue > 1e-3


def test_the_edges_are_numpys():
    certain = [
        ("poisson", (0,)),
        ("binomial", (0, 0.5)),
        ("binomial", (5, 0)),
        ("binomial", (5, 1)),
        ("integers", (3, 4)),
    ]
    assert [{*draws(*each, 20).tolist()} for each in certain] == [{0}, {0}, {0}, {5}, {3}]
    for name, *arguments in ("poisson", np.nan), ("binomial", 3, 1.1), ("integers", 0), ("normal", 0, -1):
        with pytest.raises(ValueError, match=name):
            draws(name, arguments)
