"""Rewrite a version 1 archive, which names skewtune's classes by import paths that are gone."""

import io
import json
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

#: The key of the class's name in the dictionary that replaces an instance.
CLASS_KEY = "__version1_class__"

_SCHEMA_MEMBER = "schema.json"
_CLASSES_BY_MODULE = {
    "algorithms.calibration": "Calibration",
    "algorithms.classifiers.c50": "C50Classifier",
    "algorithms.classifiers.k_boosted": "KBoostedC50Classifier",
    "algorithms.classifiers.rbf_network": "RBFNetworkClassifier",
    "algorithms.classifiers.resampled_boosting": "RUSBoostClassifier SMOTEBoostClassifier",
    "algorithms.learners.weka": "HardLabelSVC WekaForest",
    "algorithms.preparation": "TablePreparer",
    "algorithms.trees.forests": "Forest",
    "algorithms.trees.layout": "Nodes",
    "experiments.methods.classifier": "MethodClassifier",
    "experiments.methods.training": "Fitted",
    "search.auto.blend": "Blend Member",
    "search.auto.classifier": "AutoClassifier",
    "search.auto.recipes": "Recipe",
    "search.auto.views": "Projection Softening Views",
}
_STORED_CLASSES = {
    f"skewtune.{module}.{name}"
    for module, names in _CLASSES_BY_MODULE.items()
    for name in names.split()
}
# A user's pipeline could hold these public estimators if `trusted` named them. They are now
# imported from the package itself.
_PUBLIC_CLASSES = {
    "skewtune.algorithms.mrmr.MRMRSelector",
    "skewtune.algorithms.samplers.border.BorderUnderSampler",
    "skewtune.algorithms.samplers.cluster.ClusterUnderSampler",
    "skewtune.algorithms.samplers.spectral_smote.SpectralSMOTE",
    "skewtune.search.bpso_undersampler.BPSOUnderSampler",
    "skewtune.search.prmpa_spectral_smote.PRMPASpectralSMOTE",
}


def rewrite_archive(path: Path, trusted: Collection[str]) -> tuple[bytes, set[str]]:
    """Return a skops archive with ``{CLASS_KEY: name, "state": state}`` for each of our instances.

    The second result has the present names of the moved classes that ``trusted`` lists.
    """
    renamed: set[str] = set()

    def rewrite_node(node: dict[str, Any]) -> dict[str, Any]:
        name = node.get("__class__")
        import_path, loader = f"{node.get('__module__')}.{name}", node.get("__loader__")
        if import_path in _STORED_CLASSES and loader == "ObjectNode":
            return _wrap_state(node, node["content"])
        if import_path in _STORED_CLASSES and loader == "TupleNode":
            return _wrap_state(node, _make_node("tuple", "TupleNode", content=node["content"]))
        if import_path in _PUBLIC_CLASSES and import_path in trusted:
            renamed.add(f"skewtune.{name}")
            return node | {"__module__": "skewtune"}
        return node

    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(buffer, "w") as target:
        for member in source.namelist():
            content = source.read(member)
            if member == _SCHEMA_MEMBER:
                content = json.dumps(json.loads(content, object_hook=rewrite_node)).encode()
            target.writestr(member, content)
    return buffer.getvalue(), renamed


def _wrap_state(node: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    name = _make_node("str", "JsonNode", content=json.dumps(node["__class__"]))
    key_types = _make_node("list", "ListNode", content=[_make_node("str", "TypeNode")] * 2)
    content = {CLASS_KEY: name, "state": state}
    return _make_node(
        "dict", "DictNode", content=content, key_types=key_types, __id__=node["__id__"]
    )


def _make_node(builtin_name: str, loader: str, **entries: Any) -> dict[str, Any]:
    return {"__class__": builtin_name, "__module__": "builtins", "__loader__": loader, **entries}
