"""The public API, which `sals_ros` exports lazily."""

from collections.abc import Sequence
from pathlib import Path

from sals_ros.core.errors import SalsError as SalsError
from sals_ros.core.frame import Frame as Frame
from sals_ros.core.mask import Mask as Mask
from sals_ros.core.objects import SeenObject as SeenObject
from sals_ros.core.objects import State as State
from sals_ros.core.prompt import Prompt as Prompt
from sals_ros.core.segmentation import Segmentation as Segmentation
from sals_ros.core.settings import Settings
from sals_ros.core.settings import load_settings as load_settings
from sals_ros.mapping.camera_model import CameraModel as CameraModel
from sals_ros.mapping.pose import Pose as Pose
from sals_ros.mapping.terrain import Terrain as Terrain
from sals_ros.open_vocabulary.finder import Finder as Finder
from sals_ros.open_vocabulary.matching import TextMatch as TextMatch
from sals_ros.pipeline import Pipeline as Pipeline
from sals_ros.recognition.recogniser import Recogniser as Recogniser
from sals_ros.replay.inputs import RgbdFrame as RgbdFrame
from sals_ros.replay.inputs import TerrainInputs as TerrainInputs
from sals_ros.replay.rgbd_recording import open_recording as open_recording
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.fusion import FusedSegmenter
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.few_shot.segmenter import Segmenter as Segmenter


def open_sensor(model: str | Path, name: str, settings: Settings | None = None) -> SensorSegmenter:
    """Return the segmenter for the sensor `name` of the DRMN model file `model`."""
    return SensorSegmenter(DrmnModel.open(model), name, Backend.select(settings or load_settings()))


def open_fused_sensors(model: str | Path, names: Sequence[str], settings: Settings | None = None) -> FusedSegmenter:
    """Return the segmenter that fuses the sensors `names` of the DRMN model file `model`."""
    return FusedSegmenter(DrmnModel.open(model), names, Backend.select(settings or load_settings()))
