"""The ``skewtune fit`` command that builds a pipeline that ``compare`` scored."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from skewtune.algorithms.classifiers.registry import ClassifierDefinition
from skewtune.experiments.evaluation.options import ReportOptions
from skewtune.experiments.evaluation.study import Study
from skewtune.pipelines.registry import get_method, get_method_names
from skewtune.pipelines.spec import PipelineSpec

_OPTION_NAMES = {"id_column": "id", "n_features": "features", "header": "no-header"}
_PIPELINE_OPTIONS = (
    "rule",
    "sensitivity",
    "specificity",
    "n_features",
    "assay",
    "covariates",
    "budget",
)


def format_fit_command(study: Study, spec: PipelineSpec, settings: Mapping[str, Any]) -> str | None:
    """Return the shell command, or None for a user's own estimator, which has no name there."""
    names = (
        name
        for name in get_method_names()
        if get_method(name).description == spec.method.description
    )
    options = dict(study.table.read_arguments) | {"method": next(names, None)}
    if spec.method.takes_classifier:
        if not isinstance(spec.classifier, ClassifierDefinition):
            return None
        options["classifier"] = spec.classifier.name
    if options["method"] is None:
        return None
    defaults = PipelineSpec()
    for name in _PIPELINE_OPTIONS:
        if getattr(spec, name) != getattr(defaults, name):
            options[name] = getattr(spec, name)
    run_defaults = {"folds": 5, "repeats": 3, "seed": 0} | asdict(ReportOptions())
    options |= {
        name: settings[name] for name, value in run_defaults.items() if settings[name] != value
    }
    options.pop("annotations", None)
    path = options.pop("path", "TABLE")
    arguments = [word for item in options.items() for word in _format_option(*item)]
    return shlex.join(["skewtune", "fit", str(path), *arguments])


def _format_option(keyword: str, value: Any) -> Iterator[str]:
    option = "--" + _OPTION_NAMES.get(keyword, keyword).replace("_", "-")
    if isinstance(value, bool) and keyword != "positive":
        yield option
        return
    for item in value if isinstance(value, list | tuple) else [value]:
        yield from (option, "tab" if item == "\t" else str(item))
