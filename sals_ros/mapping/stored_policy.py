"""Loading of a class store's classes into the traversability policy, where no classifier node publishes them."""

from sals_ros.mapping.traversability import TraversabilityPolicy
from sals_ros.recognition.storage.class_store import ClassStore


def load_policy_classes(policy: TraversabilityPolicy, store: ClassStore) -> None:
    classes = store.get_classes()
    chosen_gaits = store.get_gaits()
    merged_names = store.get_merged_names()
    policy.set_classes((known.id, known.name, chosen_gaits.get(known.id, "")) for known in classes)
    policy.set_merged_classes((known.id, name) for known in classes for name in merged_names.get(known.id, []))
