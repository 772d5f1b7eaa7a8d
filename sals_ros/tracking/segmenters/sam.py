"""The original SAM (ViT-B, L or H) as a segmenter."""

from functools import partial
from itertools import batched

import numpy as np

from sals_ros.core.frame import Shape, resize_image
from sals_ros.core.mask import Box
from sals_ros.models.sam.checkpoint import load_sam
from sals_ros.models.sam.modules import INPUT_SIZE, ImageEncoder, PointPromptDecoder
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.engine import DeviceArray
from sals_ros.tracking.interfaces import ImageEmbedding, MaskPrediction

LOGIT_STRIDE = 4  # input pixels per logit
FIRST_BOX_LABEL = 2
MAX_BATCH_SIZE = 16  # prompts per decoder call; each takes about 40 MB


class SamSegmenter:
    zoom_segmenter = None

    def __init__(self, model: str, backend: Backend) -> None:
        """`model` is one of Meta's `.pth` files, a hub name or a directory."""
        sam = load_sam(model)
        self._encoder = backend.load_module(ImageEncoder(sam))
        self._decoder = backend.load_module(PointPromptDecoder(sam))

    def embed_window(self, image: np.ndarray, window: Box) -> ImageEmbedding:
        # Round to whole logits, so that they cover the window and none of the padding.
        scale = INPUT_SIZE / LOGIT_STRIDE / max(window.width, window.height)
        rows, columns = (max(1, round(side * scale)) for side in (window.height, window.width))
        (features,) = self._encoder(
            resize_image(image[window.slices], columns * LOGIT_STRIDE, rows * LOGIT_STRIDE)[None]
        )
        return partial(self._predict_masks, features, window, (rows, columns))

    def _predict_masks(
        self, features: DeviceArray, window: Box, logit_shape: Shape, points: np.ndarray, labels: np.ndarray
    ) -> MaskPrediction:
        rows, columns = logit_shape
        scale = LOGIT_STRIDE * np.array([columns / window.width, rows / window.height])
        # SAM was trained with a padding point on the prompts that have no box, and only on those.
        points = np.pad((points - window[:2]) * scale + 0.5, ((0, 0), (0, 1), (0, 0))).astype(np.float32)
        labels = np.pad(labels, ((0, 0), (0, 1)), constant_values=-1)
        has_box = (labels >= FIRST_BOX_LABEL).any(1)
        logits = np.empty((len(points), 4, rows, columns), np.float32)
        predicted_ious = np.empty((len(points), 4), np.float32)
        for selected, point_count in ((has_box, labels.shape[1] - 1), (~has_box, labels.shape[1])):
            for batch in map(list, batched(np.flatnonzero(selected), MAX_BATCH_SIZE)):
                batch_logits, batch_ious = self._decoder(
                    features, points[batch, :point_count], labels[batch, :point_count]
                )
                logits[batch] = self._decoder.download(batch_logits[..., :rows, :columns])
                predicted_ious[batch] = self._decoder.download(batch_ious)
        return MaskPrediction(logits, predicted_ious)
