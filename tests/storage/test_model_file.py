import json
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skewtune
from skewtune import C50Classifier, InputError, RBFNetworkClassifier, TablePreparer
from skewtune.algorithms.calibration import Calibration
from skewtune.storage.model_file import read_model, write_model
from skewtune.storage.tagging import iterate_declaring_modules
from tests.storage.archives import edit_archive, rename_attribute, set_scikit_learn_version

X, Y = make_classification(50, 5, random_state=0)


@pytest.fixture
def model_path(tmp_path):
    calibration = Calibration(2.0, np.array([0.0, 1.0]), None, True)
    parts = {"calibration": calibration, "model": LogisticRegression().fit(X, Y)}
    write_model(tmp_path / "model.skops", parts, {"count": np.int64(3)})
    return tmp_path / "model.skops"


def read_schema(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("schema.json").decode()


def test_nested_types_round_trip_without_import_paths(tmp_path):
    members = [
        ("trees", BaggingClassifier(C50Classifier(trials=2), 2, random_state=0)),
        ("network", RBFNetworkClassifier(random_state=0)),
    ]
    preparer = TablePreparer().set_output(transform="pandas")
    model = make_pipeline(preparer, VotingClassifier(members, voting="soft")).fit(X, Y)
    write_model(tmp_path / "m", {"model": model, "preparer": preparer}, {"classes": ["a", "b"]})
    parts, description = read_model(tmp_path / "m", ["sklearn.utils._bunch.Bunch"])
    np.testing.assert_array_equal(parts["model"].predict_proba(X), model.predict_proba(X))
    assert description == {"classes": ["a", "b"]}
    assert "skewtune" not in read_schema(tmp_path / "m")
    assert model[0] is preparer
    assert parts["model"][0] is parts["preparer"]
    assert isinstance(parts["preparer"].transform(X), pd.DataFrame)
    assert vars(parts["model"][1].estimators[0][1].estimator) == vars(C50Classifier(trials=2))


def test_long_sequences_take_one_schema_node(tmp_path):
    names = [f"gène {index}" for index in range(57_000)]
    model = LogisticRegression().fit(pd.DataFrame(np.eye(2, len(names)), columns=names), [0, 1])
    mixed = (None, True, 1, 2.5, "x", float("inf")) * 20
    write_model(tmp_path / "m", {"model": model, "names": names, "mixed": mixed}, {})
    parts, _ = read_model(tmp_path / "m")
    assert read_schema(tmp_path / "m").count("__loader__") < 200
    assert parts["names"] == parts["model"].feature_names_in_.tolist() == names
    assert parts["model"].feature_names_in_.dtype == model.feature_names_in_.dtype == object
    assert repr(parts["mixed"]) == repr(mixed)


def add_field(node):
    if "slope" in node.get("content", ()) and "key_types" in node:
        node["content"]["bias"] = node["content"]["slope"]
        node["key_types"]["content"].append(node["key_types"]["content"][0])


def replace_tag(node):
    if node.get("content") == '"calibration"':
        node["content"] = '"os.system"'


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (rename_attribute("offset", "shift"), "'calibration' lacks the field 'offset'"),
        (add_field, "'calibration' has the unknown field 'bias'"),
        (replace_tag, "tag 'os.system' is unknown"),
    ],
)
def test_invalid_stored_form_is_refused(model_path, tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        read_model(edit_archive(model_path, tmp_path / "edited", "schema.json", edit))


@dataclass
class UserType:
    calibration: Calibration


def test_user_type_needs_trust(tmp_path):
    write_model(tmp_path / "m", {"part": UserType(Calibration(2.0, np.zeros(2), None, True))}, {})
    with pytest.raises(InputError, match=r"does not trust: \S*UserType\. "):
        read_model(tmp_path / "m")
    parts, _ = read_model(tmp_path / "m", [f"{__name__}.UserType"])
    assert parts["part"].calibration.slope == 2.0


@pytest.mark.parametrize("length", [0, 2, 900, -1])
def test_truncated_file_is_called_damaged(model_path, length):
    model_path.write_bytes(model_path.read_bytes()[:length])
    with pytest.raises(InputError, match="is damaged"):
        read_model(model_path)


def test_corrupt_member_is_called_damaged(model_path):
    content = bytearray(model_path.read_bytes())
    content[80] ^= 0xFF
    model_path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        read_model(model_path)


def test_other_files_and_versions_are_refused(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n")
    with zipfile.ZipFile(tmp_path / "table.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
    for name in ("table.csv", "table.xlsx"):
        with pytest.raises(InputError, match="not a skewtune model"):
            read_model(tmp_path / name)
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("skewtune.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="format version 99"):
        read_model(tmp_path / "later")


def test_existing_file_is_not_overwritten(model_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_model(model_path, {}, {})
    assert read_model(model_path)[1] == {"count": 3}


@pytest.mark.filterwarnings("error")
def test_other_scikit_learn_with_equal_outputs_is_accepted(model_path, tmp_path):
    edit = set_scikit_learn_version("1.2.0")
    parts, _ = read_model(edit_archive(model_path, tmp_path / "edited", "schema.json", edit))
    np.testing.assert_array_equal(parts["model"].coef_, LogisticRegression().fit(X, Y).coef_)


def change_intercept(node):
    if "intercept_" in node:
        node["intercept_"] = node["n_iter_"]


def rename_class(node):
    if node.get("__class__") == "LogisticRegression":
        node["__module__"] = "sklearn.removed"


@pytest.mark.parametrize("edit", [rename_attribute("coef_", "weights_"), change_intercept])
def test_other_scikit_learn_with_other_outputs_names_both(model_path, tmp_path, edit):
    edit = set_scikit_learn_version("1.2.0", edit)
    with pytest.raises(InputError, match=rf"scikit-learn 1\.2\.0.* {sklearn.__version__}"):
        read_model(edit_archive(model_path, tmp_path / "edited", "schema.json", edit))


def test_moved_scikit_learn_class_names_both_versions(model_path, tmp_path):
    def set_version(node):
        node["scikit_learn_version"] = "1.2.0"

    edit_archive(model_path, tmp_path / "a", "schema.json", rename_class)
    edit_archive(tmp_path / "a", tmp_path / "b", "skewtune.json", set_version)
    with pytest.raises(InputError, match=rf"scikit-learn 1\.2\.0.* {sklearn.__version__}"):
        read_model(tmp_path / "b")


def test_every_registering_module_is_searched():
    root = Path(skewtune.__file__).parent
    registering = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for path in root.rglob("*.py")
        if "register_stored_type(" in path.read_text(encoding="utf-8")
    }
    assert "skewtune.algorithms.calibration" in registering
    assert registering <= set(iterate_declaring_modules())


def test_fresh_process_imports_only_needed_modules(model_path):
    code = (
        "import sys, pathlib; from skewtune.storage.model_file import read_model;"
        "print(read_model(pathlib.Path(sys.argv[1]))[0]['calibration'].slope,"
        "{'ray', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, model_path], text=True)
    assert output == "2.0 set()\n"
