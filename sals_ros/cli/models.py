"""`sals models`: downloading and preparation of models."""

from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import Device, Profile, SettingOverrides, build_settings, show_progress

app = typer.Typer(help="Download and prepare models.")


@app.command("fetch")
def fetch_models(
    drmn_model: Annotated[Path | None, typer.Option(help="Also prepare this model's sensors.")] = None,
    words: Annotated[
        bool, typer.Option("--words", help="Also SigLIP 2 (1.5 GB), for suggested names and text search.")
    ] = False,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Download and prepare the profile's models for offline use."""
    from sals_ros.models.siglip.networks import get_siglip_directory
    from sals_ros.open_vocabulary.finder import Finder
    from sals_ros.recognition.learner import Learner
    from sals_ros.runtime.backend import Backend
    from sals_ros.segmentation.drmn.model_file import ENCODERS, DrmnModel, get_encoder_directory
    from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
    from sals_ros.segmentation.few_shot.patch_backbone import PatchBackbone
    from sals_ros.tracking.factory import build_segmenter, build_tracker

    settings = build_settings(profile, overrides, device=device)
    if words:
        finder = Finder(settings)
        get_siglip_directory(settings.siglip_model, download=True)
        finder.load_models(show_progress)
        finder.embed_vocabulary(show_progress)
    if drmn_model:
        model = DrmnModel.open(drmn_model)
        for sensor in model.contents.sensors:
            SensorSegmenter(model, sensor.name, Backend.select(settings))
    else:
        get_encoder_directory(ENCODERS[0])
    for build in (build_tracker, build_segmenter, Learner):
        build(settings)
    PatchBackbone(settings.backbone, settings.segmentation_patches, Backend.select(settings))
    print(f"the models of profile '{profile}' are ready for {Backend.select(settings)}")
