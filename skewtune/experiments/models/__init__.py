"""A final model: fitting it, saving it, applying it to new samples and validating it."""

from skewtune.experiments.models.fitting import fit_model
from skewtune.experiments.models.model import Model, load_model
from skewtune.experiments.models.validation import Validation, validate_model

__all__ = ["Model", "Validation", "fit_model", "load_model", "validate_model"]
