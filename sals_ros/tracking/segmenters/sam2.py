"""SAM 2.1 as a segmenter."""

import numpy as np

from sals_ros.core.mask import Box
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.tracking.interfaces import ImageEmbedding, MaskPrediction


class Sam2Segmenter:
    def __init__(self, networks: Sam2Networks, zoom_networks: Sam2Networks | None = None) -> None:
        """An object fills its crop, so `zoom_networks` can have a smaller input."""
        self._networks = networks
        self.zoom_segmenter: Sam2Segmenter = Sam2Segmenter(zoom_networks) if zoom_networks else self
        # Load both engines now, so that `sals models fetch` converts them and the first prompt waits for neither.
        self._decoder = networks.point_prompt_decoder
        self._encoder = networks.image_encoder

    def embed_window(self, image: np.ndarray, window: Box) -> ImageEmbedding:
        features = self._networks.encode_windows(image, [window])
        scale = self._networks.size / np.array([window.width, window.height])

        def predict_masks(points: np.ndarray, labels: np.ndarray) -> MaskPrediction:
            points = ((points + 0.5 - window[:2]) * scale).astype(np.float32)
            # SAM 2 was trained with one padding point after every prompt.
            points = np.pad(points, ((0, 0), (0, 1), (0, 0)))
            labels = np.pad(labels, ((0, 0), (0, 1)), constant_values=-1)
            return MaskPrediction(*self._decoder.run_and_download(*features, points, labels))

        return predict_masks
