"""Detection of 0/255 masks given as label images, in which the foreground would be read as unlabelled."""

from collections.abc import Sequence

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError


class BinaryLabelCheck:
    """Checks a whole set of label images, since one image of a valid set can contain only 0 and 255.

    `ignore_id=255` confirms that 255 means unlabelled and disables the check.
    """

    def __init__(self, class_count: int, ignore_id: int | None, class_names: Sequence[str] = ()) -> None:
        self.may_be_binary = ignore_id != UNLABELED and class_count > 1
        self._has_unlabeled_pixels = False
        self._class_names = class_names

    def add_labels(self, labels: np.ndarray) -> None:
        """Account for one HxW uint8 label image."""
        if self.may_be_binary:
            self.may_be_binary = bool(np.isin(labels, (0, UNLABELED)).all())
            self._has_unlabeled_pixels |= UNLABELED in labels

    def raise_if_binary(self) -> None:
        if self.may_be_binary and self._has_unlabeled_pixels:
            second_class = f"class '{self._class_names[1]}' (id 1)" if self._class_names else "id 1"
            raise SalsError(
                f"the label images contain only 0 and 255, and 255 means unlabelled, so {second_class} has no pixel; "
                "replace 255 with the class's id"
            )
