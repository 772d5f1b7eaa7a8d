"""Pixel data and a writer for the tests of label images and mask files."""

import cv2
import numpy as np
from PIL import ExifTags, Image

SOFT_DISC = cv2.GaussianBlur(cv2.circle(np.zeros((90, 120), np.uint8), (50, 40), 25, 255, -1), (5, 5), 0)
DISC = SOFT_DISC > 127
WHITE_DISC = DISC * np.uint8(255)
TEXTURE = np.random.default_rng(0).integers(1, 256, (90, 120, 3), np.uint8)


def save_pixels(path, pixels, orientation=None):
    """Save `pixels` in their own dtype and channel count, with an optional EXIF `orientation`."""
    exif = Image.Exif()
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return path
