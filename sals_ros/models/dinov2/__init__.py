"""DINOv2 and the other supported backbones."""
