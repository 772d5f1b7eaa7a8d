"""The tracking defaults on a GPU, which can afford the accurate ones."""

from sals_ros.core.settings import TrackingSettings, load_settings
from sals_ros.runtime.backend import Backend


def apply_gpu_defaults[T: TrackingSettings](settings: T) -> T:
    """On a GPU, a setting that neither the profile nor an override gives has its value in the `accurate` profile."""
    if Backend.select(settings).device == "cpu":
        return settings
    accurate = load_settings("accurate")
    names = accurate.model_fields_set - settings.model_fields_set
    return settings.model_copy(update={name: getattr(accurate, name) for name in names})
