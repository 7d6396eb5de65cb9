from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn

from skewtune import InputError, load_model
from skewtune.storage.model_file import read_model
from tests.storage.archives import edit_archive, rename_attribute, set_scikit_learn_version

FIXTURES = Path(__file__).parents[1] / "fixtures" / "version1"
MODELS = sorted(FIXTURES.glob("models/*/*.skops"))
LOGISTIC = FIXTURES / "models/clinic/logistic.skops"
TRUSTED = [
    "imblearn.pipeline.Pipeline",
    "skewtune.algorithms.samplers.spectral_smote.SpectralSMOTE",
]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_predictions_equal_release_before_and_after_saving(path, tmp_path):
    trusted = TRUSTED if path.stem == "sampler" else ()
    expected = pd.read_csv(path.with_suffix(".csv"), index_col=0)
    migrated = load_model(path, trusted=trusted)
    migrated.save(tmp_path / "m")
    for model in (migrated, load_model(tmp_path / "m", trusted=trusted)):
        actual = model.predictions(FIXTURES / "tables" / f"{path.parent.name}_new.csv")
        columns = expected.columns[1:]
        np.testing.assert_allclose(actual[columns], expected[columns], rtol=0, atol=1e-10)
        assert (
            actual["predicted"].astype(str).tolist() == expected["predicted"].astype(str).tolist()
        )
        assert model.describe()[0].startswith("Fitted method")


def test_untrusted_types_are_named_as_stored():
    with pytest.raises(InputError, match=f"does not trust: {', '.join(TRUSTED)}"):
        read_model(FIXTURES / "models/clinic/sampler.skops")


@pytest.mark.parametrize("field", ["medians_", "thresholds", "slope", "ranges"])
def test_missing_field_is_refused(tmp_path, field):
    edit_archive(LOGISTIC, tmp_path / "m", "schema.json", rename_attribute(field, "other_"))
    with pytest.raises(InputError, match=f"lacks the field '{field}'"):
        read_model(tmp_path / "m")


def test_other_scikit_learn_names_both_versions(tmp_path):
    message = rf"scikit-learn 1\.2\.0.* {sklearn.__version__}"
    edit_archive(LOGISTIC, tmp_path / "a", "schema.json", set_scikit_learn_version("1.2.0"))
    with pytest.warns(UserWarning, match=message):
        read_model(tmp_path / "a")
    edit_archive(tmp_path / "a", tmp_path / "b", "schema.json", rename_attribute("coef_", "w_"))
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "b")
