"""The class path of the ``subset`` domain in version 1 of Tune's experiment state."""

from skewtune.search.spaces.tune_space import SubsetDomain as Subset  # noqa: F401
