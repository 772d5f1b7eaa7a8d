"""Natural images that need no download, for int8 calibration and as background samples."""

import cv2
import numpy as np

IMAGE_NAMES = ("astronaut", "coffee", "chelsea", "rocket", "camera", "coins", "brick", "grass", "gravel")


def load_sample_images() -> list[np.ndarray]:
    """Return photographs that scikit-image ships, as HxWx3 RGB."""
    from skimage import color, data

    images = [data.stereo_motorcycle()[0], *(getattr(data, name)() for name in IMAGE_NAMES)]
    return [image if image.ndim == 3 else color.gray2rgb(image) for image in images]


def sample_crops(count: int, size: int) -> np.ndarray:
    """Return seeded crops of the sample images with random gain and white balance, count x size x size x 3."""
    rng = np.random.default_rng(0)
    images = load_sample_images()
    crops = []
    for index in range(count):
        image = images[index % len(images)]
        shape = np.array(image.shape[:2])
        height, width = (shape * rng.uniform(0.25, 1) * rng.uniform(0.75, 1, 2)).astype(int)
        top, left = rng.integers(0, shape - (height, width) + 1)
        crop = cv2.resize(image[top : top + height, left : left + width], (size, size), interpolation=cv2.INTER_AREA)
        crops.append(np.clip(crop * rng.uniform(0.5, 1.2) * rng.uniform(0.85, 1.15, 3), 0, 255).astype(np.uint8))
    return np.stack(crops)
