"""`sals doctor`. Each check returns a status text, or raises `SalsError` with the cause and its fix."""

import ctypes.util
import importlib
import importlib.util
import math
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sals_ros.cli.options import Device, Profile, SettingOverrides, Store, build_settings
from sals_ros.core.errors import SalsError
from sals_ros.ros.graph import resolve_topic
from sals_ros.ros.supervisor import require_ros

if TYPE_CHECKING:
    from sals_ros.core.settings import Settings

REQUIRED_MODULES = (
    "aiohttp",
    "av",
    "cv2",
    "mcap",
    "pydantic",
    "rosbags",
    "segmentation_models_pytorch",
    "tokenizers",
    "torch",
    "transformers",
)
MAX_HEIGHT_ERROR_METERS = 0.05  # between the settings and the floor
MAX_HEIGHT_ERROR_FRACTION = 0.05  # of the height, if that is more
MAX_TILT_ERROR_DEGREES = 3.0


def doctor(
    image_topic: Annotated[str | None, typer.Option(help="Also probe this camera topic for a few seconds.")] = None,
    depth_topic: Annotated[
        str | None, typer.Option(help="Also estimate the camera's height and tilt from the floor in this depth topic.")
    ] = None,
    camera_info_topic: Annotated[
        str | None, typer.Option(help="By default, camera_info beside the image topic, or else the depth topic.")
    ] = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Check the installation and suggest a fix for each fault. Nothing is modified or downloaded."""
    checks: dict[str, Callable[[], str]] = {
        "Python": check_python,
        "ROS": check_ros,
        "device": lambda: check_device(build_settings(profile, overrides, device=device)),
        "weights": lambda: check_weights(build_settings(profile, overrides)),
        "words": lambda: check_words(build_settings(profile, overrides)),
        "classes": lambda: check_class_store(build_settings(profile, overrides, store=store).store_path),
    }
    if image_topic:
        checks["camera"] = lambda: check_camera(image_topic)
    if depth_topic:
        topics = (depth_topic, image_topic or depth_topic, camera_info_topic or "")
        checks["mounting"] = lambda: check_mounting(build_settings(profile, overrides), *topics)
    fault_count = 0
    for name, check in checks.items():
        try:
            print(f"ok     {name}: {check()}", flush=True)
        except (SalsError, ImportError) as error:
            fault_count += 1
            print(f"FAULT  {name}: {error}", flush=True)
    if fault_count:
        raise SalsError(f"{fault_count} {'fault' if fault_count == 1 else 'faults'} found")


def check_python() -> str:
    version = "{}.{}".format(*sys.version_info)
    search_paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    ros_paths = [path for path in search_paths if Path(path, "rclpy").is_dir()]
    for ros_version in re.findall(r"python(3\.\d+)", os.pathsep.join(ros_paths)):
        if ros_version != version:
            raise SalsError(
                f"this is Python {version}, but the sourced ROS is built for {ros_version}; "
                f"create the environment with `python{ros_version} -m venv --system-site-packages`"
            )
    if missing := [name for name in REQUIRED_MODULES if not importlib.util.find_spec(name)]:
        raise SalsError(
            f"{sys.executable} lacks {', '.join(missing)}; activate the virtual environment, "
            "or run `pip install -r requirements.txt`"
        )
    return f"{version} at {sys.executable}"


def check_ros() -> str:
    require_ros()
    try:
        message_type = importlib.import_module("sals_ros.msg").Mask
        importlib.import_module("rclpy.type_support").check_for_type_support(message_type)
        middleware = importlib.import_module("rclpy.utilities").get_rmw_implementation_identifier()
    except Exception as error:  # a library built for another ROS or Python version can raise any exception type
        cause = str(error).strip().partition("\n")[0]
        raise SalsError(f"it does not load ({cause}); source one ROS only, and build sals_ros against it") from error
    return f"{os.environ.get('ROS_DISTRO', 'wheels')}, {middleware}, domain {os.environ.get('ROS_DOMAIN_ID', 0)}"


def check_device(settings: "Settings") -> str:
    from sals_ros.runtime.backend import Backend

    backend = Backend.select(settings)
    if not ctypes.util.find_library("cuda"):
        return f"{backend}; no CUDA driver is installed, and none is needed"
    if backend.device == "cpu" and settings.device == "auto":
        raise SalsError(
            "there is an NVIDIA driver, but torch finds no GPU; install torch's CUDA build, or set device=cpu"
        )
    return str(backend)


def check_weights(settings: "Settings") -> str:
    from sals_ros.runtime.weights import get_model_directory

    models = [settings.backbone]
    if "sam2" in (settings.segmenter, settings.tracker):
        models.append(settings.sam2_model)
    if settings.segmenter == "sam" and not settings.sam_model.endswith(".pth"):
        models.append(settings.sam_model)
    for model in models:
        get_model_directory(model, download=False)
    return ", ".join(models)


def check_words(settings: "Settings") -> str:
    """SigLIP 2 is optional, so its absence is no fault."""
    from sals_ros.models.siglip.networks import get_siglip_directory
    from sals_ros.open_vocabulary.vocabulary import read_vocabulary

    name_count = len(read_vocabulary(settings.vocabulary))
    try:
        get_siglip_directory(settings.siglip_model)
    except SalsError as error:
        return f"suggested names and text search are off: {error}"
    return f"{settings.siglip_model}, with a vocabulary of {name_count} names"


def check_class_store(path: Path) -> str:
    from sals_ros.recognition.storage.database import inspect_store

    existing_path = next(candidate for candidate in (path, *path.resolve().parents) if candidate.exists())
    if not os.access(existing_path, os.W_OK):
        raise SalsError(f"{path} cannot be written, so no class can be saved; choose another --store")
    if not path.exists():
        return f"none yet; they will be stored in {path}"
    return f"{inspect_store(path)} classes in {path}"


def check_camera(image_topic: str) -> str:
    check_ros()
    from sals_ros.ros.camera_probe import probe_camera

    return probe_camera(resolve_topic(image_topic))


def check_mounting(settings: "Settings", depth_topic: str, image_topic: str, info_topic: str) -> str:
    """Offer the mounting that the floor gives. It is a fault if the settings give another."""
    check_ros()
    from sals_ros.mapping.pose import Pose
    from sals_ros.ros.camera_probe import probe_floor

    height, pitch, roll, floor_fraction = probe_floor(
        resolve_topic(depth_topic),
        resolve_topic(image_topic),
        info_topic and resolve_topic(info_topic),
        settings.rectified,
    )
    estimate = (
        f"a plane covers {floor_fraction:.0%} of the depth; if it is the level floor under the robot, use "
        f"--set camera_height={height:.2f} --set camera_pitch={pitch:z.1f} --set camera_roll={roll:z.1f}"
    )
    if (configured_pose := Pose.from_settings(settings)) is None:
        return estimate
    cosine = configured_pose.rotation[2] @ Pose.from_mounting(height, pitch, roll).rotation[2]
    tilt_error = math.degrees(math.acos(min(cosine, 1)))
    height_error = abs(height - settings.camera_height)
    errors = f"the settings differ from the floor by {height_error:.2f} m and {tilt_error:.1f} degrees"
    max_height_error = max(MAX_HEIGHT_ERROR_METERS, MAX_HEIGHT_ERROR_FRACTION * height)
    if height_error > max_height_error or tilt_error > MAX_TILT_ERROR_DEGREES:
        raise SalsError(f"{errors}: {estimate}")
    return errors
