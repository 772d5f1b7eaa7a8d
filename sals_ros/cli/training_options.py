"""Options of the commands that train a DRMN."""

from typing import Annotated

import typer

IgnoreId = Annotated[int | None, typer.Option(min=0, max=65535, help="The id of unlabelled pixels, besides 255.")]
ENCODER_NAMES = "dinov2-small, resnet18, resnet34, resnet50 or resnet101"
EncoderWeights = Annotated[
    str, typer.Option(help="Hub name or directory; facebook/dinov2-small, or timm/<encoder>.a1_in1k for a ResNet.")
]
Shares = Annotated[int | None, typer.Option(min=1, max=32, help="Sensor capacity of a new model file; 12.")]
Blocks = Annotated[
    int | None, typer.Option(min=1, max=12, help="Number of DINOv2's last blocks that the sensors train; 1.")
]
InputSize = Annotated[
    int, typer.Option("--size", min=32, max=2048, help="Maximum longer side of the input, in pixels.")
]
Epochs = Annotated[
    int | None, typer.Option(min=1, max=10_000, help="Number of passes over the images; depends on the encoder.")
]
BatchSize = Annotated[
    int | None, typer.Option("--batch", min=2, max=1024, help="Batch size of each process; 4, or 8 for a ResNet.")
]
LearningRate = Annotated[
    float | None, typer.Option("--rate", min=0, max=1, help="Peak learning rate; 0.004, or 0.002 for a ResNet.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seed for initialisation, shuffling and augmentation.")]
