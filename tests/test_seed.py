"""A seed's streams."""

import numpy as np
import pytest

from job.study import Seed


@pytest.mark.parametrize("text", ["0", "7", "a word", "study-v1:" + "ab" * 32])
def test_each_tuple_of_keys_has_a_stream_of_its_own(text):
    keys = [(), (0,), (0, 0), (1,), (1, 0), (0, 1), (2**32,), (-1,), (1, 11), (11, 1)]
    assert len({Seed(text).generator(*key).random() for key in keys}) == len(keys)


def test_a_numpy_integer_is_the_same_key_as_a_plain_one():
    assert Seed("7").generator(np.int64(3)).random() == Seed("7").generator(3).random()
