import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.metrics import jaccard_score

from sals_ros.segmentation.drmn.metrics import ConfusionMatrix


@given(arrays(np.uint8, (2, 30), elements=st.sampled_from([0, 1, 2, 255])))
def test_iou_matches_scikit_learn(pair):
    confusion = ConfusionMatrix(3)
    confusion.add(*pair)
    truth, prediction = pair[:, pair[0] != 255]
    expected = 100 * jaccard_score(truth, prediction, labels=np.unique(truth), average=None) if len(truth) else []
    assert list(confusion.compute_iou().values()) == pytest.approx(list(expected))
