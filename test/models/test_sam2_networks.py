"""Our SAM 2.1 networks against Transformers' streaming model, across backends, and batched against single."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from scenes import render_scene
from transformers import Sam2VideoInferenceSession

from sals_ros.core.frame import resize_image
from sals_ros.core.mask import Box, Mask
from sals_ros.core.settings import DEFAULT_SAM2_MODEL
from sals_ros.models.sam2.modules import load_sam2
from sals_ros.models.sam2.networks import POINTER_COUNT, PROMPTED_AGE, Sam2Networks
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.torch_engine import TorchEngine
from sals_ros.runtime.weights import get_model_directory
from sals_ros.tracking.factory import get_sam2_networks
from sals_ros.tracking.trackers.sam2 import Sam2Tracker
from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry, collate_memory_banks

pytestmark = pytest.mark.slow

SIZE = 320
FULL_FRAME = Box(0, 0, 640, 480)
CLIP = [render_scene(("chelsea", 200 + 15 * step, 240), radius=110) for step in range(3)]
SECOND_IMAGE = render_scene(("chelsea", 160, 150), ("astronaut", 470, 320))[0]
FIRST_MASK = (resize_image(CLIP[0][1][0].to_array().astype(np.float32), SIZE, SIZE) > 0.5).astype(np.float32)


@pytest.fixture(scope="module")
def torch_networks():
    return Sam2Networks(DEFAULT_SAM2_MODEL, SIZE, Backend("cpu", "float32"), 3)


def propagate_clip(networks, slot_counts=None):
    """Yield each later frame's logits, with all earlier frames in memory, repeated to fill `slot_counts`."""
    features = networks.encode_windows(CLIP[0][0], [FULL_FRAME])
    memories, pointers = networks.mask_prompt_encoder.run_and_download(*features, FIRST_MASK[None])
    for step, (image, _) in enumerate(CLIP[1:], 1):
        ages = np.arange(step, 0, -1)
        inputs = [memories, np.array([PROMPTED_AGE, *ages[1:]]), pointers, ages.astype(np.float32)]
        if slot_counts:
            inputs = [np.resize(x, (count, *x.shape[1:])) for x, count in zip(inputs, slot_counts, strict=True)]
        features = networks.encode_windows(image, [FULL_FRAME])
        logits, _, _, memory, pointer = networks.mask_propagator.run_and_download(*features, *(x[None] for x in inputs))
        memories = np.concatenate([memories, memory])
        pointers = np.concatenate([pointers, pointer])
        yield logits[0]


def prompt_tracker(networks, indices):
    first_image, masks = render_scene(("chelsea", 150, 150), ("astronaut", 480, 320))
    tracker = Sam2Tracker(networks, carry_frames=0, passes_per_frame=255, snap_edges=False)
    for index in indices:
        tracker.add(index, first_image, masks[index])
    return tracker


def track_objects(networks, indices):
    """Return the masks of the selected objects after one tracked frame."""
    return prompt_tracker(networks, indices).track(SECOND_IMAGE, {})


def test_logits_match_transformers_streaming(torch_networks):
    model = load_sam2(get_model_directory(DEFAULT_SAM2_MODEL), SIZE)
    engine = torch_networks.image_encoder
    encoder = engine.module
    session = Sam2VideoInferenceSession(video_height=480, video_width=640, dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, torch.tensor(FIRST_MASK)[None, None])
    session.obj_with_new_inputs = [1]
    images = [engine.resize_windows(image, [FULL_FRAME], SIZE)[0] for image, _ in CLIP]
    frames = [((image - encoder.mean) / encoder.std).permute(2, 0, 1) for image in images]
    expected = [model(inference_session=session, frame=frame).pred_masks[0, 0].numpy() for frame in frames]
    # Transformers rounds its memories to bfloat16; the logits span about 30.
    np.testing.assert_allclose(list(propagate_clip(torch_networks)), expected[1:], atol=0.1)


def test_accelerated_masks_match_plain_torch(settings, torch_networks):
    slot_counts = (3, 3, POINTER_COUNT, POINTER_COUNT)
    accelerated = propagate_clip(get_sam2_networks(settings, SIZE), slot_counts)
    for actual, expected in zip(accelerated, propagate_clip(torch_networks, slot_counts), strict=True):
        assert Mask.from_array(actual > 0).iou(Mask.from_array(expected > 0)) > 0.98


@pytest.mark.parametrize("accelerated", [True, False])
def test_a_batch_gives_the_masks_of_single_objects(settings, torch_networks, accelerated):
    networks = get_sam2_networks(settings, SIZE) if accelerated else torch_networks
    for index, mask in track_objects(networks, (0, 1)).items():
        assert mask.iou(track_objects(networks, (index,))[index]) > 0.995


def test_a_frame_is_uploaded_once_and_only_logits_and_scores_are_downloaded(torch_networks, monkeypatch):
    def record_transfers(method_name):
        shapes = []
        method = getattr(TorchEngine, method_name)

        def transfer_array(engine, array):
            shapes.append(tuple(array.shape))
            return method(engine, array)

        monkeypatch.setattr(TorchEngine, method_name, transfer_array)
        return shapes

    tracker = prompt_tracker(torch_networks, (0, 1))
    uploads = record_transfers("upload")
    downloads = record_transfers("download")
    tracker.track(SECOND_IMAGE, {})
    assert [shape[2:] or shape for shape in uploads] == [(3,), (2, 3), (2, POINTER_COUNT)]  # the image, and the ages
    assert downloads == [(2, SIZE // 4, SIZE // 4), (2,), (2,)]


def test_no_network_reads_the_device_or_uploads_constants(monkeypatch):
    """Either would break a CUDA graph. The meta device, which has no values, raises on both."""
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # it does not support that device
    networks = Sam2Networks(DEFAULT_SAM2_MODEL, SIZE, Backend("meta", "float32"), 3)
    features = networks.encode_windows(SECOND_IMAGE, [FULL_FRAME])
    bank = MemoryBank(3)
    bank.add_prompt(MemoryEntry(*networks.mask_prompt_encoder(*features, FIRST_MASK[None])))
    logits, *_ = networks.mask_propagator(*features, *collate_memory_banks([bank], networks.mask_propagator))
    assert logits.is_meta
