"""Resolution and loading of model weights. The local cache takes precedence over the hub, so offline starts work."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sals_ros.core.errors import SalsError

WEIGHTS_FILE_NAME = "model.safetensors"
MODEL_FILE_NAMES = ("config.json", WEIGHTS_FILE_NAME)


def get_model_directory(
    model: str,
    download: bool = True,
    file_names: Sequence[str] = MODEL_FILE_NAMES,
    fetch_command: str = "sals models fetch",
) -> Path:
    """Return the directory with the config and weights of `model`, which is a hub name or such a directory."""
    from safetensors import SafetensorError, safe_open

    directory = Path(model).expanduser()
    if not directory.is_dir():
        directory = resolve_hub_model(model, download, file_names, fetch_command)
    weights_path = directory / WEIGHTS_FILE_NAME
    try:
        with safe_open(weights_path, "numpy"):
            return directory
    except (SafetensorError, OSError) as error:
        raise SalsError(
            f"{weights_path.resolve()} is missing or damaged ({error}); delete it and run `{fetch_command}`"
        ) from error


def resolve_hub_model(model: str, download: bool, file_names: Sequence[str], fetch_command: str) -> Path:
    """Return the cache directory of the hub repository `model`. Missing files are fetched if `download` is set."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        for file_name in file_names:
            path = try_to_load_from_cache(model, file_name)
            if not isinstance(path, str):
                path = hf_hub_download(model, file_name, local_files_only=not download)
            directory = Path(path).parent
    except Exception as error:  # the errors of the hub client and of its HTTP library share no base class
        cause = str(error).strip().partition("\n")[0]
        download_failure = f" and could not be downloaded ({cause})" if download else ""
        raise SalsError(
            f"model '{model}' is not on this machine{download_failure}; "
            f"check the name, and run `{fetch_command}` with network access"
        ) from error
    return directory


def load_pretrained(model_class: Any, directory: Path, modify_config: Callable[[Any], None] | None = None) -> Any:
    """Load a Transformers model in eval mode. Reject missing weights, which Transformers would initialize randomly.

    `modify_config` can change the published config in place before the model is built.
    """
    from transformers import AutoConfig, logging

    logging.set_verbosity_error()  # suppress warnings about deprecated keys in published configs
    logging.disable_progress_bar()
    config = getattr(model_class, "config_class", AutoConfig).from_pretrained(directory)
    if modify_config:
        modify_config(config)
    # Kernels would be downloaded from the hub.
    model, loading_info = model_class.from_pretrained(
        directory, config=config, output_loading_info=True, ignore_mismatched_sizes=True, use_kernels=False
    )
    if invalid_keys := [*loading_info["missing_keys"], *loading_info["mismatched_keys"]]:
        raise SalsError(
            f"{directory} does not hold a {model_class.__name__}: "
            f"{len(invalid_keys)} weights are missing or have the wrong shape"
        )
    return model.eval()
