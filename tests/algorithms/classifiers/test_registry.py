import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from skewtune import InputError, PRMPASpectralSMOTE
from skewtune.algorithms.classifiers import registry
from skewtune.algorithms.learners import make_classifier
from tests.estimators.cases import make_blobs

NAMES = registry.get_classifier_names()


def make_lda(seed):
    return LinearDiscriminantAnalysis()


@pytest.mark.parametrize("name", [*NAMES, *registry.YANG_CLASSIFIERS])
def test_definition_pickles_and_its_search_space_fits_the_estimator(name):
    definition = pickle.loads(pickle.dumps(registry.get_classifier(name)))
    assert definition.name == name
    X, y = make_blobs((90, 60))
    for parameter, bounds in definition.search_space.items():
        assert bounds.low <= bounds.default <= bounds.high
        for value in (bounds.low, bounds.high):
            estimator = definition.make_estimator(0).set_params(**{parameter: value})
            assert estimator.fit(X, y).score(X, y) >= 0.6


def test_registered_name_works_in_a_self_tuning_sampler():
    definition = registry.register_classifier(registry.ClassifierDefinition("my-lda", make_lda))
    try:
        assert "my-lda" in registry.get_classifier_names()
        with pytest.raises(InputError, match="already registered"):
            registry.register_classifier(definition)
        scores = []
        for classifier in ("my-lda", definition, LinearDiscriminantAnalysis()):
            sampler = PRMPASpectralSMOTE(classifier=classifier, budget=4, random_state=0)
            X, y = make_blobs()
            sampler.fit_resample(X - 2.5 * y[:, None], y)
            scores.append(sampler.evaluations_["score"])
        np.testing.assert_array_equal(scores[0], scores[2])
        np.testing.assert_array_equal(scores[1], scores[2])
    finally:
        registry.unregister_classifier("my-lda")
    with pytest.raises(InputError, match="Unknown classifier 'my-lda'"):
        make_classifier("my-lda")


def test_listing_names_imports_no_numerical_library():
    program = (
        f"import sys; from {registry.__name__} import get_classifier_names as get; get();"
        "assert not {'numpy', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
