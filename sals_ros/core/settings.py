"""The settings schema, from which ROS parameters, profiles, overrides and docs/settings.md are derived."""

import difflib
import reprlib
from pathlib import Path
from typing import Any, Literal

from platformdirs import user_data_path
from pydantic import ConfigDict, Field, ValidationError, field_validator

from sals_ros.core.errors import SalsError
from sals_ros.core.files import read_yaml
from sals_ros.core.scalars import StrictScalarModel, is_decimal, parse_boolean

CONFIG_DIRECTORY = Path(__file__).parents[1] / "config"
BUILTIN_PROFILES = ("accurate", "default", "thesis")
DEFAULT_SAM2_MODEL = "facebook/sam2.1-hiera-tiny"
Mode = Literal["gaze", "auto", "prompt"]


def define_setting(
    default: Any, description: str, minimum: float | None = None, maximum: float | None = None, **constraints: Any
) -> Any:
    return Field(default, description=description, ge=minimum, le=maximum, **constraints)


class SettingsGroup(StrictScalarModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, str_strip_whitespace=True)


class RuntimeSettings(SettingsGroup):
    device: str = define_setting(
        "auto", "Inference device: auto, cpu, cuda or cuda:N.", pattern=r"^(auto|cpu|cuda(:\d+)?)$"
    )
    accelerate: bool = define_setting(
        True, "Use OpenVINO int8 on x86 CPUs and half precision on CUDA, instead of plain torch."
    )


class TrackStageSettings(RuntimeSettings):
    """Shared by the stages that publish a result for each frame: tracking and track classification."""

    wait_for_networks: bool = define_setting(
        False, "Nodes: finish a frame's network passes before publishing it, as offline, instead of in the background."
    )


class TrackingSettings(TrackStageSettings):
    mode: Mode = define_setting(
        "gaze", "What to track besides prompted objects: the object at the gaze point, all objects, or none."
    )
    gaze_x: float = define_setting(0.5, "Gaze point, as a fraction of the width.", 0, 1)
    gaze_y: float = define_setting(0.5, "Gaze point, as a fraction of the height.", 0, 1)
    gaze_patience: float = define_setting(
        0.5, "Timeout in seconds while the gaze point is just outside its mask.", 0, 10
    )
    ground_refresh: float = define_setting(
        1.0, "Minimum interval in seconds between re-segmentations of the ground; 0 disables them.", 0, 60
    )
    min_area: int = define_setting(
        8000, "Mask area in pixels of a 640x480 frame; preferred in gaze mode and required in auto mode.", 0
    )

    segmenter: Literal["sam2", "sam"] = define_setting("sam2", "Model that segments new objects: SAM 2.1 or SAM.")
    tracker: Literal["sam2", "deaot"] = define_setting("sam2", "Model that tracks objects: SAM 2.1 or DeAOT.")
    sam2_model: str = define_setting(DEFAULT_SAM2_MODEL, "Hub name or directory of SAM 2.1.")
    sam_model: str = define_setting("facebook/sam-vit-base", "Hub name, directory or .pth file of SAM.")
    deaot_checkpoint: str = define_setting("", "Path of an official DeAOT .pth checkpoint.")
    deaot_variant: Literal["t", "s", "b", "l", "r50-l"] = define_setting("r50-l", "DeAOT variant of deaot_checkpoint.")
    prompt_size: int = define_setting(
        640, "Side in pixels of SAM 2.1's input for point prompts and searches.", 128, 1024, multiple_of=32
    )
    input_size: int = define_setting(
        320, "Side in pixels of SAM 2.1's input for tracking and for box prompts.", 128, 1024, multiple_of=32
    )
    memory_frames: int = define_setting(
        3, "Frames in SAM 2.1's memory bank per object, including prompted frames.", 3, 7
    )
    carry_frames: int = define_setting(
        5, "Maximum consecutive frames in which optical flow propagates an unchanged object.", 0, 30
    )
    snap_edges: bool = define_setting(True, "Refine the mask boundaries of SAM 2.1's tracks to the image edges.")
    tracking_rate: float = define_setting(
        16.0, "Maximum rate in Hz of the live tracks on a CPU, where more would starve the networks.", 0.1, 1000
    )
    passes_per_frame: float = define_setting(
        2.0, "SAM 2.1 passes per frame; optical flow propagates the other objects.", 1, 255
    )

    sam_gap: int = define_setting(60, "Auto mode: frames between searches for new objects.", 1)
    max_obj_num: int = define_setting(32, "Maximum number of tracked objects.", 1, 255)
    min_new_obj_iou: float = define_setting(0.8, "Auto mode: fraction of a new mask that must be untracked.", 0, 1)
    points_per_side: int = define_setting(12, "Auto mode: points per side of the prompt grid.", 1, 64)
    points_per_batch: int = define_setting(8, "Auto mode: prompts per decoder batch.", 1, 256)
    pred_iou_thresh: float = define_setting(0.7, "Auto mode: minimum predicted IoU of a mask.", 0, 1)
    stability_score_thresh: float = define_setting(0.8, "Auto mode: minimum stability score of a mask.", 0, 1)
    crop_n_layers: int = define_setting(0, "Auto mode: additional layers of zoomed crops to search.", 0, 2)
    min_mask_region_area: int = define_setting(
        200, "Auto mode: remove islands and holes below this area, in pixels of a 640x480 frame.", 0
    )


class RecognitionSettings(TrackStageSettings):
    store: str = define_setting(
        "", "Path of the class store. Empty means classes.sqlite3 in the user's data directory."
    )
    backbone: str = define_setting("facebook/dinov2-small", "Hub name or directory of a DINOv2 or ResNet model.")
    crop_size: int = define_setting(196, "Side of the backbone's input in pixels.", 56, 560)
    column: Literal["exemplar", "multilayer", "single_layer"] = define_setting(
        "exemplar", "Type of column that each lesson adds: exemplar, or one of the thesis's trained types."
    )
    strictness: float = define_setting(
        0.0, "Offset added to every threshold. Higher values classify more objects as unknown.", -1, 1
    )
    loss: Literal["bce", "ce"] = define_setting("bce", "Trained columns: binary or two-way cross-entropy.")
    score: Literal["max_logit", "msp"] = define_setting("max_logit", "Trained columns: MaxLogit or maximum softmax.")
    lateral: bool = define_setting(False, "Trained columns: also read the previous column's hidden layers.")
    max_views: int = define_setting(20, "Maximum number of crops stored per class.", 1, 1000)
    max_unknowns: int = define_setting(
        50, "Capacity of the queue of unknowns; the least recently seen entry is evicted.", 1, 1000
    )

    @property
    def store_path(self) -> Path:
        return Path(self.store).expanduser() if self.store else user_data_path("sals_ros") / "classes.sqlite3"


class SegmentationSettings(RecognitionSettings):
    segmentation_patches: int = define_setting(
        300, "Approximate number of backbone patches per frame for the dense labels.", 64, 4096
    )
    segmentation_strictness: float = define_setting(
        0.0, "Offset added to the threshold of the dense labels. Higher values label more pixels as unknown.", -1, 1
    )
    segmentation_rate: float = define_setting(5.0, "Maximum rate in Hz of the live dense labels.", 0.1, 1000)


class FinderSettings(TrackingSettings):
    siglip_model: str = define_setting(
        "google/siglip2-base-patch16-224", "Hub name or directory of SigLIP 2, for suggested names and text search."
    )
    vocabulary: str = define_setting(
        "", "Path of a text file with one name to suggest per line. Empty means config/vocabulary.txt."
    )
    find_strictness: float = define_setting(
        0.0, "Offset added to the threshold of a text search. Higher values find fewer regions.", -10, 10
    )


class DrmnSettings(RuntimeSettings):
    fused_sensors: str = define_setting(
        "", "Comma-separated DRMN sensors with aligned images, which are fused on drmn/fused/mask."
    )
    fusion_tolerance: float = define_setting(
        0.05, "Maximum difference in seconds between the stamps of fused frames.", 0, 1
    )


class LocatorSettings(SettingsGroup):
    depth_tolerance: float = define_setting(
        0.05, "Maximum difference in seconds between depth and colour stamps.", 0, 1
    )
    depth_is_aligned: bool = define_setting(False, "Treat depth as aligned with colour even if its frame_id differs.")
    min_depth: float = define_setting(
        0.3, "Minimum range of the depth sensor in metres. Nearer ground without depth counts as out of view.", 0, 20
    )
    rectified: Literal["auto", "true", "false"] = define_setting(
        "auto", "Whether the colour images are rectified. auto infers it from the image topic's name."
    )
    terrains: str = define_setting(
        "", "Path of the terrain table (YAML). Empty means config/terrains.yaml, which lists no class."
    )
    terrain_sensor: str = define_setting(
        "", "DRMN sensor, or fused, whose mask labels the live terrain. Empty means the dense labels."
    )
    ground_frame: str = define_setting("base_footprint", "TF frame on the ground under the robot, x forward and z up.")
    odom_frame: str = define_setting("odom", "TF frame of the odometry, used without an odometry topic.")
    camera_height: float = define_setting(
        0.0, "Camera height above the ground in metres. 0 reads the camera's pose from TF.", 0, 20
    )
    camera_pitch: float = define_setting(0.0, "Camera pitch below the horizon in degrees.", -90, 180)
    camera_roll: float = define_setting(0.0, "Camera roll in degrees, clockwise as seen from behind.", -180, 180)
    camera_x: float = define_setting(0.0, "Camera position in metres ahead of ground_frame's origin.", -20, 20)
    camera_y: float = define_setting(0.0, "Camera position in metres to the left of ground_frame's origin.", -20, 20)
    robot_height: float = define_setting(
        0.0, "Clearance in metres that the robot needs under an overhang. 0 means 0.3 m above the camera.", 0, 20
    )
    look_near: float = define_setting(0.0, "Start of the look-ahead region, in metres ahead of the camera.", -5, 50)
    look_far: float = define_setting(3.0, "End of the look-ahead region, in metres ahead of the camera.", 0, 100)
    look_width: float = define_setting(0.8, "Width of the look-ahead region in metres.", 0, 20)
    max_slope: float = define_setting(15.0, "Maximum slope in degrees of a surface that counts as ground.", 0, 60)
    max_step: float = define_setting(0.15, "Maximum height in metres of a step up or down.", 0, 2)
    max_gap: float = define_setting(
        0.1, "Maximum width in metres of a hole, or of ground without depth or class, that the robot crosses.", 0, 2
    )
    max_age: float = define_setting(
        0.9, "Seconds after a frame's stamp for which its terrain result is valid.", 0.1, 60
    )
    max_label_age: float = define_setting(
        3.0, "Maximum age in seconds of the newest dense labels, relative to the newest depth frame.", 0.1, 60
    )
    map_size: float = define_setting(
        8.0, "Side of the map in metres. It grows to contain the look-ahead region.", 2, 200
    )
    map_resolution: float = define_setting(
        0.04, "Side of a map cell in metres. It grows to keep the map within 400 cells per side.", 0.01, 0.5
    )

    @field_validator("rectified", mode="before")
    @classmethod
    def normalize_rectified(cls, value: Any) -> Any:
        boolean = parse_boolean(value)
        return value if boolean is None else str(boolean).lower()


class ConsoleSettings(SettingsGroup):
    console_host: str = define_setting(
        "127.0.0.1", "Bind address of the console. A non-loopback address requires a token."
    )
    console_port: int = define_setting(8770, "TCP port of the console.", 0, 65535)


class Settings(FinderSettings, SegmentationSettings, DrmnSettings, LocatorSettings, ConsoleSettings):
    """All settings. Create an instance with `load_settings`."""


def load_settings(profile: str = "default", **overrides: Any) -> Settings:
    """Load `profile`, a built-in name or the path of a YAML file, and apply the `overrides` that are not None."""
    values = read_profile(profile) | {key: value for key, value in overrides.items() if value is not None}
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise SalsError("; ".join(map(describe_validation_error, error.errors()))) from None


def read_profile(profile: str) -> dict[str, Any]:
    path = CONFIG_DIRECTORY / f"{profile}.yaml" if profile in BUILTIN_PROFILES else Path(profile).expanduser()
    if not path.is_file():
        raise SalsError(f"profile '{profile}' is not a file, nor one of {', '.join(BUILTIN_PROFILES)}")
    if not isinstance(values := read_yaml(path), dict):
        raise SalsError(f"{path} must contain lines of `setting: value`")
    return values


def describe_validation_error(details: Any) -> str:
    key = str(details["loc"][0])
    if key not in Settings.model_fields:
        suggestions = difflib.get_close_matches(key.lower(), Settings.model_fields, 1)
        hint = f"did you mean '{suggestions[0]}'?" if suggestions else "see docs/settings.md"
        return f"there is no setting '{key}'; {hint}"
    value = reprlib.repr(details["input"])
    if is_decimal(details["input"]):
        value = value.strip("'")
    allowed_values = describe_allowed_values(key)
    reason = f"allowed are {allowed_values}" if allowed_values else details["msg"].lower()
    return f"{key} cannot be {value}: {reason}"


def describe_allowed_values(key: str) -> str:
    """Describe the constraints of the setting `key`, or return an empty string if only its type constrains it."""
    schema = Settings.model_json_schema()["properties"][key]
    if "pattern" in schema:
        return schema["description"].partition(": ")[2].rstrip(".")
    if "enum" in schema:
        return ", ".join(schema["enum"])
    if "minimum" not in schema:
        return ""
    value_type = f"multiples of {schema['multipleOf']}" if "multipleOf" in schema else f"{schema['type']}s"
    upper_bound = f" to {schema['maximum']:g}" if "maximum" in schema else ""
    return f"{value_type} from {schema['minimum']:g}{upper_bound}"
