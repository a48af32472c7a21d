import numpy as np
import pandas as pd
import pytest

import workbench as wb


def read_with(participants):
    frame = pd.DataFrame({"participant": np.repeat(["00119", "1200"], 2), "time": [0, 1] * 2})
    labels = pd.DataFrame({"participant": participants, "age": range(len(participants))})
    return wb.from_frame(frame.assign(x=0.0), labels)


def test_a_key_that_lost_its_leading_zeros_is_named():
    with pytest.raises(ValueError, match='participant "119" where the samples have "00119"'):
        read_with([119, 1200])


def test_keys_that_do_not_match_are_shown_side_by_side():
    with pytest.raises(ValueError, match='participant is "a", and that of the samples "00119"'):
        read_with(["a", "b"])
    with pytest.warns(UserWarning, match='participant "00119", are not in the trials table'):
        assert read_with([1200, 12]).age.values[1] == 0
