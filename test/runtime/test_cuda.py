"""Each CUDA path against the CPU, with seeded weights, so that the host needs no downloads."""

import json
from itertools import cycle, islice

import numpy as np
import pytest
import torch
from rooms import build_learn_arguments, write_rooms
from scenes import make_frame, render_scene

from benchmarks import seeded_models
from sals_ros.core.frame import Frame
from sals_ros.core.mask import Box, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import load_settings
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.tracking.segmenters.sam import SamSegmenter
from sals_ros.tracking.segmenters.sam2 import Sam2Segmenter
from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry, collate_memory_banks

pytestmark = [pytest.mark.gpu, pytest.mark.slow, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]
CPU = Backend("cpu", "float32")
CUDA_BACKENDS = pytest.mark.parametrize("backend", [Backend("cuda", "float32"), Backend("cuda", "float16")], ids=str)
MAX_RELATIVE_ERROR = 0.02
LONG_RUN_FRAME_COUNT = 500
WINDOWS = [Box(0, 0, 384, 384), Box(40, 20, 340, 320)]


@pytest.fixture(scope="module")
def images():
    return sample_crops(8, 384)


@pytest.fixture(scope="module")
def sam2_model(tmp_path_factory):
    return seeded_models.write_seeded_sam2(tmp_path_factory.mktemp("sam2"))


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return seeded_models.write_seeded_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture(scope="module")
def encoder_weights(tmp_path_factory):
    return seeded_models.write_seeded_resnet18(tmp_path_factory.mktemp("drmn") / "resnet18")


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def propagate_batch(networks, images):
    """Return each frame's logits for two objects, whose memories are fed back on the device."""
    engine = networks.mask_propagator
    masks = np.broadcast_to(np.tri(384, dtype=np.float32), (2, 384, 384))
    banks = [MemoryBank(3), MemoryBank(3)]
    memories, pointers = networks.mask_prompt_encoder(*networks.encode_windows(images[0], WINDOWS), masks)
    for index, bank in enumerate(banks):
        bank.add_prompt(MemoryEntry(memories[index : index + 1], pointers[index : index + 1]))
    all_logits = []
    for image in images[1:]:
        features = networks.encode_windows(image, WINDOWS)
        logits, _, _, memories, pointers = engine(*features, *collate_memory_banks(banks, engine))
        for index, bank in enumerate(banks):
            bank.add_frame(MemoryEntry(memories[index : index + 1], pointers[index : index + 1]))
        all_logits.append(engine.download(logits))
    return np.stack(all_logits)


def prompt_point(segmenter, image):
    return segmenter.embed_window(image, WINDOWS[0])(np.array([[[100.0, 200.0]]]), np.ones((1, 1), np.int64)).logits


@CUDA_BACKENDS
def test_sam2_propagation_matches_the_cpu(sam2_model, images, backend):
    actual, expected = (propagate_batch(Sam2Networks(sam2_model, 384, b, 3), images) for b in (backend, CPU))
    assert compute_relative_error(actual, expected) < MAX_RELATIVE_ERROR


def test_float16_error_does_not_accumulate_in_the_sam2_memory(sam2_model, images):
    frames = list(islice(cycle(images), LONG_RUN_FRAME_COUNT))
    actual, expected = (
        propagate_batch(Sam2Networks(sam2_model, 384, Backend("cuda", precision), 3), frames)
        for precision in ("float16", "float32")
    )
    assert compute_relative_error(actual[-100:], expected[-100:]) < MAX_RELATIVE_ERROR


@CUDA_BACKENDS
def test_sam2_prompt_matches_the_cpu(sam2_model, images, backend):
    actual, expected = (
        prompt_point(Sam2Segmenter(Sam2Networks(sam2_model, 640, b)), images[0]) for b in (backend, CPU)
    )
    assert compute_relative_error(actual, expected) < MAX_RELATIVE_ERROR


@CUDA_BACKENDS
def test_sam_prompt_matches_the_cpu(tmp_path, images, backend):
    checkpoint = seeded_models.write_seeded_sam(tmp_path / "sam.pth")
    actual, expected = (prompt_point(SamSegmenter(checkpoint, b), images[0]) for b in (backend, CPU))
    assert compute_relative_error(actual, expected) < MAX_RELATIVE_ERROR


@pytest.mark.parametrize("column", ["exemplar", "multilayer"])
def test_a_class_taught_on_the_gpu_has_the_same_score_on_the_cpu(settings, backbone, images, column):
    options = {"store": settings.store, "backbone": backbone, "column": column}
    recogniser = Recogniser(load_settings(device="cuda", **options))
    recogniser.teach("first", images[:3])
    expected = Recogniser(load_settings(device="cpu", accelerate=False, **options)).classify(images[0])
    assert recogniser.classify(images[0]).score == pytest.approx(expected.score, abs=0.02)


def test_dense_labels_match_the_cpu(tmp_path, backbone):
    """Each device has a store of its own, because a store caches the columns that were fitted."""
    taught_image, masks = render_scene(("chelsea", 160, 240), ("coffee", 480, 240), radius=120)
    images = [render_scene(("chelsea", 170 + 5 * i, 240), ("coffee", 470, 250), radius=120)[0] for i in range(4)]
    labels_by_device = []
    for device in ("cuda", "cpu"):
        store = str(tmp_path / f"{device}.sqlite3")
        settings = load_settings(store=store, backbone=backbone, device=device, accelerate=device == "cuda")
        recogniser = Recogniser(settings)
        for name, mask in zip(("cat", "cup"), masks, strict=True):
            recogniser.teach_regions(name, [(taught_image, mask)])
        segmenter = Segmenter(settings)
        labels_by_device.append(np.stack([segmenter.process(make_frame(*item)).labels for item in enumerate(images)]))
    actual, expected = labels_by_device
    assert {1, 2} <= set(np.unique(expected))
    assert np.mean(actual == expected) > 0.98


def test_the_pipeline_selects_the_gpu_and_keeps_its_tracks(settings, sam2_model, backbone, images):
    settings = load_settings("accurate", store=settings.store, sam2_model=sam2_model, backbone=backbone, mode="prompt")
    assert Backend.select(settings) == Backend("cuda", "float16")
    pipeline = Pipeline(settings)
    prompts = [Prompt(mask=Mask.from_array(np.indices((384, 384))[1] // 100 == index)) for index in range(3)]
    results = [pipeline.process(Frame(image, i * 10**8), () if i else prompts) for i, image in enumerate(images)]
    assert [seen.track_id for seen in results[-1]] == [1, 2, 3]


@pytest.mark.parametrize(("encoder", "fixture"), [("resnet18", "encoder_weights"), ("dinov2-small", "backbone")])
def test_a_drmn_trained_on_the_gpu_scores_the_same_on_the_cpu(sals, tmp_path, request, encoder, fixture):
    encoder_options = ["--encoder", encoder, "--encoder-weights", request.getfixturevalue(fixture)]
    directory = write_rooms(tmp_path)
    model = tmp_path / "model.safetensors"
    sals(*build_learn_arguments(directory, model, "colour", epochs=40), *encoder_options)
    arguments = ["drmn", "eval", model, "--sensor", "colour", "--images", "val/colour", "--labels", "val/labels"]
    actual, expected = (
        json.loads(sals(*arguments, "--json", *options))["miou"]
        for options in (["--device", "cuda"], ["--device", "cpu", "--set", "accelerate=false"])
    )
    assert expected > 70
    assert actual == pytest.approx(expected, abs=0.5)


def test_every_compared_method_trains_on_the_gpu(sals, tmp_path, encoder_weights):
    options = ["--size", 64, "--batch", 4, "--epochs", 2, "--ignore-id", 0, "--encoder-weights", encoder_weights]
    sals("drmn", "compare", write_rooms(tmp_path), "--sensor", "colour", "--sensor", "depth", "--out", "out", *options)
    assert len(json.loads((tmp_path / "out/metrics.json").read_text())["methods"]) == 10
