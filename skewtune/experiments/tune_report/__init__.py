"""The report of a Tune experiment or a run directory, as a file or as a live page."""

from skewtune._lazy import define_lazy_exports

__getattr__, __dir__, __all__ = define_lazy_exports(__name__, {"write_report": ".api"})
