"""The class path of ``GuidedMPASearch`` in version 1 of ``tuner.pkl``."""

from skewtune.search.searchers.guided import GuidedMPASearch  # noqa: F401
from skewtune.search.searchers.migration import register_version_1_classes

register_version_1_classes()
