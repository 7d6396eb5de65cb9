"""The values of the pipeline options. Imports nothing, so that ``--help`` can list them."""

RULES = ("mcc", "balanced", "method")
ASSAYS = ("auto", "counts", "proportions", "intensities", "none")
FEATURE_KEYWORDS = ("auto", "all", "minimal")

BASELINE = "none"
DEFAULT_METHODS = (BASELINE, "class-weights", "smote", "spectral-smote", "auto")
DEFAULT_CLASSIFIERS = ("ridge", "knn")
