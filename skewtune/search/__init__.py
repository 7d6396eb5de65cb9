"""Tune searchers, fitness objectives, running a search, and estimators that tune themselves."""

from skewtune._lazy import define_lazy_exports

__getattr__, __dir__, __all__ = define_lazy_exports(
    __name__,
    {
        "BPSOSearch": ".searchers.swarm",
        "GuidedMPASearch": ".searchers.guided",
        "MPASearch": ".searchers.swarm",
        "PRMPASearch": ".searchers.swarm",
        "compute_importances": ".analysis.importances",
        "subset": ".spaces.tune_space",
        "unpack_mask": ".spaces.space",
    },
)
