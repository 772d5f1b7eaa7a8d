"""Unknown specks, seams and halos in dense labels."""

import numpy as np
import pytest

from sals_ros.mapping.label_filter import remove_unknown_artifacts


@pytest.mark.parametrize(
    ("region", "is_kept"),
    [
        (np.s_[20:27, 20:27], False),
        (np.s_[:, 77:83], False),
        (np.s_[20:35, 20:35], True),
        (np.s_[50:54, :70], True),
        (np.s_[:, 74:86], True),
        (np.s_[:], True),
    ],
    ids=["speck", "seam", "patch", "strip within a class", "wide band between classes", "everything"],
)
def test_only_artifacts_are_removed(region, is_kept):
    class_ids = np.ones((120, 160), np.uint16)
    class_ids[:, 80:] = 300
    class_ids[region] = 0
    assert (remove_unknown_artifacts(class_ids, np.zeros((3, 4), bool))[region] == 0).mean() == is_kept


@pytest.mark.parametrize(("margin", "expected_id"), [(8, 1), (30, 0)])
def test_unknown_around_an_obstacle_counts_only_beyond_its_halo(margin, expected_id):
    is_off_ground = np.zeros((120, 160), bool)
    is_off_ground[:, :40] = True
    class_ids = np.ones((120, 160), np.uint16)
    class_ids[:, : 40 + margin] = 0
    assert (remove_unknown_artifacts(class_ids, is_off_ground)[:, 40 : 40 + margin] == expected_id).all()
