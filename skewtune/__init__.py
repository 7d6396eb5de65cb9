"""Hyperparameter search on Ray Tune for imbalanced classification."""

from skewtune._lazy import define_lazy_exports

__getattr__, __dir__, __all__ = define_lazy_exports(
    __name__,
    {
        "InputError": ".errors",
        "MRMRSelector": ".algorithms.preprocessing.mrmr",
        "TablePreparer": ".algorithms.preprocessing.preparer",
        "SpectralSMOTE": ".algorithms.samplers.spectral_smote",
        "BorderUnderSampler": ".algorithms.samplers.border",
        "ClusterUnderSampler": ".algorithms.samplers.cluster",
        "C50Classifier": ".algorithms.classifiers.c50",
        "KBoostedC50Classifier": ".algorithms.classifiers.k_boosted",
        "RBFNetworkClassifier": ".algorithms.classifiers.rbf_network",
        "RUSBoostClassifier": ".algorithms.classifiers.resampled_boosting",
        "SMOTEBoostClassifier": ".algorithms.classifiers.resampled_boosting",
        "AutoClassifier": ".pipelines.auto",
        "BPSOUnderSampler": ".search.estimators.bpso_undersampler",
        "PRMPASpectralSMOTE": ".search.estimators.prmpa_spectral_smote",
        "Table": ".tables",
        "read_table": ".tables",
        "run_search": ".experiments.search",
        "compare": ".experiments.comparison",
        "fit_model": ".experiments.models",
        "load_model": ".experiments.models",
        "validate_model": ".experiments.models",
        "GuidedSearchCV": ".search.estimators.guided_search_cv",
        "write_report": ".experiments.tune_report",
    },
)
