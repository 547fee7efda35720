import random

import pytest

from core.model.errors import InvalidInput
from core.model.quantity import format_amount, parse_millis
from core.model.resources import amounts_of


@pytest.mark.parametrize(
    ("text", "millis"),
    [
        ("1", 1000),
        ("100m", 100),
        ("0.1", 100),
        (".5", 500),
        ("+2.", 2000),
        ("1n", 1),
        ("1500u", 2),
        ("1e3", 10**6),
        ("1E3", 10**6),
        ("1e-3", 1),
        ("1E", 10**21),
        ("1.5Gi", 1536 * 2**20 * 1000),
        ("9007199254740993", 9007199254740993000),
    ],
)
def test_quantities_are_read_exactly(text, millis):
    assert parse_millis(text) == millis


@pytest.mark.parametrize(
    "text", ["", "m", "1K", "1_000", "1 Gi", "-1", "1e999999999", "9" * 500, "\u0663", "1\n", "nan"]
)
def test_anything_else_is_refused_briefly(text):
    with pytest.raises(InvalidInput, match="quantity") as refused:
        parse_millis(text)
    assert len(str(refused.value)) < 200


def test_a_printed_amount_reads_back_the_same():
    rng = random.Random(1)
    for _ in range(2000):
        name = rng.choice(["cpu", "memory", "hugepages-2Mi", "nvidia.com/gpu"])
        amount = rng.randrange(5000) * rng.choice([1, 1000, 1024, 10**6, 2**30])
        assert amounts_of({name: format_amount(name, amount)}) == {name: amount}
