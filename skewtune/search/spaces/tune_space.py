"""Translation from Tune's domains to dimensions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from ray.tune.search import sample

from skewtune.algorithms.optimisers.base import check_count
from skewtune.errors import InputError
from skewtune.search.spaces.dimensions import (
    Choice,
    Dimension,
    Integer,
    Normal,
    Real,
    Stepped,
    Subset,
    pack_mask,
)
from skewtune.search.spaces.space import (
    ParameterSpace,
    build_container,
    get_children,
    get_container_type,
    has_dimensions,
    join_path,
)

FOREIGN_DOMAIN_MODULES = (
    "ConfigSpace.",
    "flaml.tune.sample",
    "hyperopt.pyll",
    "optuna.distributions",
    "skopt.space",
    "syne_tune.config_space",
)
"""Modules of other tuners' domains, which would otherwise reach the trainable as constants."""


@dataclass
class SubsetDomain(sample.Domain):
    """The Tune domain that :func:`subset` returns."""

    size: int

    def sample(self, config: Any = None, size: int = 1, random_state: Any = None) -> Any:
        """Draw uniformly random masks, so that Tune's own random search accepts this domain."""
        if not hasattr(random_state, "uniform"):
            random_state = np.random.default_rng(random_state)
        masks = [pack_mask(random_state.uniform(size=self.size) < 0.5) for _ in range(size)]
        return masks if size > 1 else masks[0]


def subset(size: int) -> SubsetDomain:
    """Return a Tune domain for any subset of ``size`` items, which ``BPSOSearch`` searches.

    Its value is one short string, however long the mask, and ``unpack_mask`` turns that into a
    boolean array. Tune copies and logs a config several times a trial, which is slow when each of
    thousands of bits is a ``tune.choice``.
    """
    check_count("size", size)
    return SubsetDomain(int(size))


def convert_space(space: Any) -> ParameterSpace:
    """Return the space of a dict of Tune domains, dimensions and constants."""
    if isinstance(space, ParameterSpace):
        return space
    if not isinstance(space, Mapping):
        raise InputError(
            f"space must be a dict of Tune domains, not {space!r}. "
            "For conditional parameters, put domains in the options of a tune.choice."
        )
    return ParameterSpace(_convert_item(space, ""))


def _convert_item(item: Any, name: str) -> Any:
    if _is_grid(item):
        raise InputError(
            f"'{name}' is a grid_search, which a searcher cannot take. Use tune.choice instead."
        )
    if isinstance(item, sample.Function):
        raise InputError(
            f"'{name}' is a sample_from, which cannot be searched. Use a Tune domain, "
            "or move it to param_space, where Tune draws it for each trial."
        )
    if type(item).__module__.startswith(FOREIGN_DOMAIN_MODULES):
        raise InputError(
            f"'{name}' is a {type(item).__name__} from {type(item).__module__}, which cannot be "
            "searched. Use a Tune domain, such as tune.uniform or tune.choice."
        )
    if isinstance(item, sample.Categorical):
        return Choice([_convert_item(o, f"{name}[{k}]") for k, o in enumerate(item.categories)])
    if isinstance(item, SubsetDomain):
        return Subset(item.size)
    if isinstance(item, sample.Domain):
        try:
            return _convert_numeric_domain(item)
        except InputError as error:
            raise InputError(f"'{name}' {error}.") from None
    children = {key: _convert_item(v, join_path(name, key)) for key, v in get_children(item)}
    return build_container(get_container_type(item), children) if has_dimensions(children) else item


def _is_grid(item: Any) -> bool:
    if isinstance(item, sample.Domain):
        return item.is_grid()
    return isinstance(item, dict) and item.keys() == {"grid_search"}


def _convert_numeric_domain(domain: sample.Domain) -> Dimension:
    """Return the dimension with the values of a numeric Tune domain, or raise ``InputError``."""
    if isinstance(domain, sample.Float | sample.Integer):
        sampler, step = domain.get_sampler(), None
        if isinstance(sampler, sample.Quantized):
            sampler, step = sampler.get_sampler(), sampler.q
            if not step > 0:
                raise InputError(f"has a step of {step}. Give it a positive one")
        if isinstance(sampler, sample.Normal):
            if step is None:
                return Normal(float(sampler.mean), float(sampler.sd))
            return Stepped(Normal(sampler.mean / step, sampler.sd / step), float(step))
        if isinstance(sampler, sample.Uniform | sample.LogUniform):
            if not math.isfinite(domain.upper - domain.lower) or domain.lower > domain.upper:
                raise InputError(
                    f"runs from {domain.lower} to {domain.upper}. Give it finite bounds, "
                    "the lower one first"
                )
            convert_range = (
                _convert_integer_range
                if isinstance(domain, sample.Integer)
                else _convert_real_range
            )
            return convert_range(
                domain.lower, domain.upper, isinstance(sampler, sample.LogUniform), step
            )
    raise InputError(
        f"is a custom {type(domain).__name__} domain, which cannot be searched. Use one of Tune's "
        "uniform, log, quantised, integer, normal or choice domains"
    )


def _convert_real_range(low: float, high: float, log: bool, step: float | None) -> Dimension:
    if step is None:
        return Real(float(low), float(high), log, exclusive=True)
    # Tune has checked that both bounds are multiples of the step.
    first, last = round(low / step), round(high / step)
    return Stepped(Real(first, last, log=True) if log else Integer(first, last), float(step))


def _convert_integer_range(low: float, high: float, log: bool, step: int | None) -> Dimension:
    # Tune excludes the upper bound, unless there is a step other than 1.
    if step is None or step == 1:
        step, first, last = 1, math.ceil(low), math.ceil(high) - 1
    else:
        first, last = int(-(-low // step)), int(high // step)
    if first > last:
        raise InputError(f"has no value from {low} up to {high}. Widen its bounds")
    multiples = Integer(first, last, log)
    return multiples if step == 1 else Stepped(multiples, int(step))
