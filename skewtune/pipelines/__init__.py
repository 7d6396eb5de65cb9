"""Pipeline specifications, the method registry, and fitting a specification to data."""

from skewtune._lazy import define_lazy_exports

__getattr__, __dir__, __all__ = define_lazy_exports(
    __name__,
    {
        "FittedPipeline": ".fitted",
        "Method": ".method",
        "PipelineSpec": ".spec",
        "TrainingData": ".data",
        "fit_pipeline": ".fitting",
        "register_method": ".registry",
        "unregister_method": ".registry",
    },
)
