"""DeAOT's variants, and loading the authors' checkpoints into our layers."""

from pathlib import Path
from typing import NamedTuple

from sals_ros.core.errors import SalsError
from sals_ros.models.deaot.modules import Deaot
from sals_ros.runtime.checkpoints import load_weights, read_checkpoint, rename_weights


class Variant(NamedTuple):
    title: str  # in the authors' model zoo
    resnet: bool
    depth: int
    long_term_interval: int | None  # frames between long-term memories; the smaller variants keep only prompted frames


VARIANTS = {
    "t": Variant("DeAOTT", False, 1, None),
    "s": Variant("DeAOTS", False, 2, None),
    "b": Variant("DeAOTB", False, 3, None),
    "l": Variant("DeAOTL", False, 3, 5),
    "r50-l": Variant("R50-DeAOTL", True, 3, 5),
}
RENAME_RULES = (  # applied in order
    (r"^module\.", ""),
    (r"^encoder\.", "encoder.trunk."),
    (r"^encoder_projector", "encoder.embed"),
    (r"^decoder\.adapter_(\d+)x", r"encoder.skip\1"),
    (r"^LSTT\.decoder_norms\.0\.gn", "decoder.norm"),
    (r"^LSTT\.", ""),
    (r"^patch_wise_id_bank", "id_bank"),
    (r"short_term_attn\.relative_emb_k", "relative_bias"),
    (r"_term_attn", "_term"),
    (r"dw_conv\.conv", "depthwise_conv"),
    (r"linear_QV", "key_value"),
    (r"linear_QK", "key"),
    (r"linear_ID_V", "id_value"),
    (r"linear_ID_U", "id_gate"),
    (r"linear_V", "value"),
    (r"linear_U", "gate"),
)


def load_deaot(checkpoint: Path, variant: str) -> Deaot:
    if variant not in VARIANTS:
        raise SalsError(f"there is no DeAOT variant '{variant}'; choose one of {', '.join(VARIANTS)}")
    title, resnet, depth, _ = VARIANTS[variant]
    hint = f"get the {title} checkpoint from the model zoo of github.com/yoxu515/aot-benchmark"
    weights = rename_weights(read_checkpoint(checkpoint.expanduser(), hint), RENAME_RULES)
    model = Deaot(resnet, depth)
    load_weights(model, weights, f"{checkpoint} does not hold DeAOT variant '{variant}'", hint)
    model.encoder.fold_batch_norms()
    return model
