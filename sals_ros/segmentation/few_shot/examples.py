"""The training examples of a lesson: the descriptors of its patches, inside and outside the taught pixels."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle, product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from sals_ros.core.frame import resize_image
from sals_ros.core.region import Region
from sals_ros.io.message_decoding import decode_image
from sals_ros.recognition.features import normalize_vectors
from sals_ros.recognition.storage.class_store import StoredView
from sals_ros.recognition.views import decode_region
from sals_ros.segmentation.few_shot.patch_backbone import PatchBackbone

MAX_REGION_COUNT = 20
MAX_MIRRORED_REGION_COUNT = 5  # a lesson with more regions is varied enough without mirror images
MIN_COVERAGE = 0.6  # of a patch by the mask
MIN_RELATIVE_COVERAGE = 0.7  # of the best-covered patch; it applies to a mask that is thinner than a patch
MAX_CONTEXT_COVERAGE = 0.1
MAX_LINK_PATCHES = 2
MIN_LINK_COSINE = 0.6
MIN_GROWTH_COSINE = 0.3  # to the mean of the taught patches
FULL_FRAME_CROP_COUNT = 2
MOSAIC_SIDES = (2, 3)  # tiles per side
GROUND_FOOTPRINT = ((-2, -6), (3, -6), (1.3, 1), (-0.3, 1))  # of the image corners, in texture sides
MIN_SURFACE_COSINE = 0.62  # between a crop's centre and its border


class PatchExample(NamedTuple):
    """One taught image at one scale. Rows are in raster order."""

    patches: np.ndarray  # NxD, inside the taught pixels
    context: np.ndarray  # MxD, outside them
    area: float  # of the taught pixels, as a fraction of the image


def build_examples(backbone: PatchBackbone, views: Sequence[StoredView]) -> list[PatchExample]:
    """Use the lesson's regions or, if it has none, its crops."""
    regions = [view.region for view in views if view.region][:MAX_REGION_COUNT]
    if regions:
        return [embed_region(backbone, region, len(regions) <= MAX_MIRRORED_REGION_COUNT) for region in regions]
    return embed_crops(backbone, views)


def embed_region(backbone: PatchBackbone, region: Region, add_mirror_image: bool) -> PatchExample:
    image, pixel_coverage = decode_region(region)
    image = backbone.resize_image(image)
    grids = [backbone.embed(image)]
    if add_mirror_image:
        grids.append(backbone.embed(cv2.flip(image, 1))[:, ::-1])
    coverage = cv2.resize(pixel_coverage / np.float32(255), grids[0].shape[1::-1], interpolation=cv2.INTER_AREA)
    is_inside = coverage >= min(MIN_COVERAGE, MIN_RELATIVE_COVERAGE * coverage.max())
    patches = np.stack([grid[is_inside] for grid in grids], 1).reshape(-1, grids[0].shape[2])
    # A mask often covers only part of a surface, whose remainder must not count as evidence against its class.
    is_context = ~grow_region(grids[0], is_inside, MIN_GROWTH_COSINE) & (coverage < MAX_CONTEXT_COVERAGE)
    return PatchExample(patches, grids[0][is_context], float(coverage.mean()))


def grow_region(grid: np.ndarray, is_inside: np.ndarray, min_cosine: float) -> np.ndarray:
    """Return `is_inside` with the patches that a chain of similar neighbours connects to it.

    Each must have `min_cosine` to the mean descriptor of `is_inside`.
    """
    patches = grid.reshape(is_inside.size, -1)
    positions = np.argwhere(np.ones_like(is_inside))
    links = (cdist(positions, positions, "chebyshev") <= MAX_LINK_PATCHES) & (patches @ patches.T > MIN_LINK_COSINE)
    links &= patches @ normalize_vectors(grid[is_inside].mean(0)) > min_cosine
    is_grown = is_inside.flatten()
    while (is_new := links[is_grown].any(0) & ~is_grown).any():
        is_grown |= is_new
    return is_grown.reshape(is_inside.shape)


def embed_crops(backbone: PatchBackbone, views: Sequence[StoredView]) -> list[PatchExample]:
    """Embed the crops at several scales, since the size of their object in a frame is not known.

    The first crops fill the input. The smaller scales are mosaics, which cost one pass for several crops.
    """
    crop_count = FULL_FRAME_CROP_COUNT + sum(side**2 for side in MOSAIC_SIDES)
    crops = [backbone.resize_image(decode_image(view.crop)) for view in views[:crop_count]]
    groups: defaultdict[tuple[int, int], list[np.ndarray]] = defaultdict(list)  # by crop index and tiles per side
    crop_indices = cycle(range(len(crops)))
    for side in (*[1] * min(FULL_FRAME_CROP_COUNT, len(crops)), *MOSAIC_SIDES):
        indices = [next(crop_indices) for _ in range(side**2)]
        for index, tile in zip(indices, embed_mosaic(backbone, [crops[index] for index in indices], side), strict=True):
            groups[index, side].append(select_foreground(tile))
    patch_sets = [np.concatenate(tiles) for tiles in groups.values()]
    for index, crop in enumerate(crops[:FULL_FRAME_CROP_COUNT]):
        if len(groups[index, 1][0]) == backbone.patch_count:  # all foreground, so it is a surface
            patch_sets.append(backbone.embed(render_ground_plane(crop)).reshape(backbone.patch_count, -1))
    return [PatchExample(patches, patches[:0], 1 / len(patch_sets)) for patches in patch_sets]


def embed_mosaic(backbone: PatchBackbone, images: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
    """Return the descriptor grid of each of the `side` x `side` `images`."""
    height, width = backbone.input_shape
    rows = [np.hstack(images[start : start + side]) for start in range(0, len(images), side)]
    grid = backbone.embed(resize_image(np.vstack(rows), width, height))
    row_edges, column_edges = (np.linspace(0, length, side + 1).round().astype(int) for length in grid.shape[:2])
    return [
        grid[row_edges[row] : row_edges[row + 1], column_edges[column] : column_edges[column + 1]]
        for row, column in product(range(side), repeat=2)
    ]


def render_ground_plane(texture: np.ndarray) -> np.ndarray:
    """Tile `texture` over a plane, as a camera on a robot sees the floor."""
    height, width = texture.shape[:2]
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32) * (width, height)
    footprint = np.array(GROUND_FOOTPRINT, np.float32) * (width, height)
    homography = cv2.getPerspectiveTransform(np.float32(footprint), np.float32(2 * corners))
    plane = cv2.warpPerspective(texture, homography, (2 * width, 2 * height), borderMode=cv2.BORDER_REFLECT)
    return resize_image(plane, width, height)


def select_foreground(tile: np.ndarray) -> np.ndarray:
    """Return all patches of a surface's crop, or the patches of an object's crop that resemble its centre."""
    height, width = tile.shape[:2]
    patches = tile.reshape(height * width, -1)
    center = normalize_vectors(tile[height // 3 : height - height // 3, width // 3 : width - width // 3].mean((0, 1)))
    border = normalize_vectors(np.concatenate([tile[:, 0], tile[:, -1], tile[0], tile[-1]]).mean(0))
    if center @ border >= MIN_SURFACE_COSINE:
        return patches
    return patches[patches @ center > patches @ border]
