import re

import pytest

from gateway.telemetry.errors import origin_of


def test_an_origin_has_the_three_innermost_places_and_not_the_message():
    def descend(depth):
        if depth:
            descend(depth - 1)
        raise ValueError("payload")

    with pytest.raises(ValueError) as caught:
        descend(5)
    pattern = r"ValueError at test_errors.py:(\d+), test_errors.py:(\d+), test_errors.py:\2"
    raised, called = map(int, re.fullmatch(pattern, origin_of(caught.value)).groups())
    assert raised == called + 1
