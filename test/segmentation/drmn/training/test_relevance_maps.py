import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.segmentation.drmn.training.relevance_maps import claim_weights


@given(st.integers(1, 32), st.integers(32, 500))
def test_sensors_claim_equal_disjoint_shares(share_count, row_count):
    owners = {"weight": np.zeros((row_count, 2), np.uint8)}
    for sensor_number in range(1, share_count + 1):
        owners = claim_weights(owners, sensor_number, share_count)
    assert np.bincount(owners["weight"].ravel())[1:].tolist() == [2 * row_count // share_count] * share_count
