import json

import numpy as np
import pytest
from ray import tune
from ray.tune.search.sample import Categorical, Domain, Float
from scipy import stats

from skewtune.errors import InputError
from skewtune.search import subset, unpack_mask
from skewtune.search.spaces.serialisation import deserialise_definition, serialise_definition
from skewtune.search.spaces.space import Choice, Integer, ParameterSpace, Real, SubsetSpace
from skewtune.search.spaces.tune_space import convert_space

CONTINUOUS = [tune.uniform(-2, 3), tune.loguniform(1e-5, 10), tune.randn(5, 2)]
DISCRETE = [
    tune.qloguniform(0.5, 8, 0.5),
    tune.qrandn(1, 2, 0.5),
    tune.randint(-3, 4),
    tune.randint(3, 4),
    tune.qrandint(1, 20, 5),
    tune.qrandint(0, 4, 1),
    tune.lograndint(1, 12),
    tune.qlograndint(4, 32, 4),
    tune.choice([3, 1, 2]),
]


def decode_units(domain, units):
    space = convert_space({"x": domain})
    return [space.decode_point(np.array([unit]))["x"] for unit in units]


@pytest.mark.parametrize("domain", CONTINUOUS + DISCRETE)
def test_uniform_coordinate_gives_tune_distribution(domain):
    actual = decode_units(domain, (np.arange(4000) + 0.5) / 4000)
    expected = domain.sample(size=20_000, random_state=0)
    assert stats.ks_2samp(actual, expected, method="asymp").statistic < 0.015
    assert {type(value) for value in actual} == {type(domain.sample())}
    if domain in DISCRETE:
        assert set(actual) <= set(expected)


@pytest.mark.parametrize("domain", [*CONTINUOUS, *DISCRETE, tune.uniform(2, 2)])
def test_values_are_valid_at_bounds_and_round_trip(domain):
    space = convert_space({"x": domain})
    for value in decode_units(domain, np.linspace(0, 1, 41)):
        assert domain.is_valid(value) and np.isfinite(value)
        point, exact = space.encode({"x": value})
        assert space.decode_point(point, exact) == {"x": value}
        assert space.decode_point(point) == {"x": pytest.approx(value, rel=1e-9, abs=1e-12)}


def test_quantised_values_are_rounded_and_equally_likely():
    values = decode_units(tune.quniform(0, 0.3, 0.1), (np.arange(8) + 0.5) / 8)
    assert values == [0.0, 0.0, 0.1, 0.1, 0.2, 0.2, 0.3, 0.3]


NESTED = {
    "fixed": "text",
    "net": {"layers": [tune.randint(1, 3), 7, (tune.uniform(0, 10), None)], "empty": {}},
    "model": tune.choice(["none", {"name": "svm", "C": tune.uniform(0, 4)}]),
    "features": tune.choice([1, 1.0]),
}


def test_decode_rebuilds_nested_and_conditional_configs():
    space = convert_space(NESTED)
    assert space.decode_point(np.array([1, 0.5, 1, 0.25, 0])) == {
        "fixed": "text",
        "net": {"layers": [2, 7, (5.0, None)], "empty": {}},
        "model": {"name": "svm", "C": 1.0},
        "features": 1,
    }
    assert space.decode_point(np.zeros(5))["model"] == "none"


def test_encode_accepts_partial_and_flat_configs():
    space = convert_space(NESTED)
    point, _ = space.encode({"net/layers/0": 2, "model": {"C": 3}, "features": 1.0})
    np.testing.assert_array_equal(point, [0.75, np.nan, 0.75, 0.75, 0.75])


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"nett": 1}, "'nett' is not in the space"),
        ({"net": {"layers": [3]}}, "'net/layers/0', 3 is not an integer from 1 to 2"),
        ({"net": {"layers": [1.5]}}, "not an integer"),
        ({"net/layers/2/0": float("nan")}, "not a finite number"),
        ({"fixed": "other"}, "'fixed' is fixed at 'text'"),
        ({"model": {"C": 9}}, "'model'.* fits none"),
        ({"features": 2}, "'features', 2 is not one of"),
    ],
)
def test_encode_rejects_config_outside_space(config, message):
    with pytest.raises(InputError, match=message):
        convert_space(NESTED).encode(config)


@pytest.mark.parametrize(
    ("item", "message"),
    [
        (tune.grid_search([1, 2]), "grid_search"),
        (Categorical([1, 2]).grid(), "grid_search"),
        (tune.choice([0, tune.grid_search([1, 2])]), "grid_search"),
        (tune.sample_from(lambda _: 1), "sample_from"),
        (tune.choice([]), "without options"),
        (tune.randint(3, 3), "no value"),
        (tune.qrandint(1, 4, 5), "no value"),
        (tune.uniform(2, 1), "lower one first"),
        (Float(None, 1), "finite bounds"),
        (Domain(), "custom Domain"),
        (type("FloatDistribution", (), {"__module__": "optuna.distributions"})(), "optuna"),
    ],
)
def test_unsupported_domain_error_names_path(item, message):
    with pytest.raises(InputError, match=f"'outer/inner.*{message}"):
        convert_space({"outer": {"inner": item}})


def test_searcher_decodes_parameter_space_unchanged():
    rng = np.random.default_rng(0)
    parameters = ParameterSpace(
        {
            "z": Real(0, 20),
            "b": Real(1e-3, 7, log=True),
            "k": Integer(1, 9),
            "one": Integer(2, 2),
            "n": Integer(2, 500, log=True),
            "c": Choice(("a", None, (1, 2))),
        }
    )
    for space, points in [
        (parameters, np.vstack([rng.random((50, 6)), np.zeros(6), np.ones(6)])),
        (SubsetSpace(13), rng.random((5, 13)) < 0.5),
    ]:
        converted = convert_space(space.definition)
        configs = [converted.decode_point(point) for point in points]
        assert json.dumps(configs) == json.dumps(space.decode(points))


def test_subset_combines_with_bits_and_supports_tune_sampling():
    space = convert_space({"on": tune.choice([False, True]), "mask": subset(3)})
    config = space.decode_point(np.array([True, False, True, True]))
    assert config["on"] is True
    assert unpack_mask(config["mask"]).tolist() == [False, True, True]
    assert space.encode({"mask": config["mask"]})[0][1:].tolist() == [0, 1, 1]
    with pytest.raises(InputError, match="mask of 3"):
        space.encode({"mask": [True]})
    assert 400 < unpack_mask(subset(1000).sample(random_state=0)).sum() < 600


@pytest.mark.parametrize("domain", [tune.uniform(0, 1), tune.loguniform(1e-4, 1)])
def test_continuous_domain_excludes_bounds(domain):
    low, high = np.float32(decode_units(domain, [0.0, 1.0]))
    assert np.float32(domain.lower) < low < high < np.float32(domain.upper)
    assert high == pytest.approx(domain.upper, rel=1e-4)


RATE = Real(0, 1)
BOOSTERS = {
    "booster": Choice(
        [
            {"name": "linear"},
            {"name": "tree", "rate": RATE, "depth": Integer(1, 4)},
            {"name": "dart", "rate": RATE, "depth": Integer(1, 8), "drop": Choice([None, RATE])},
        ]
    )
}


def test_branches_share_equal_parameters_only():
    space = ParameterSpace(BOOSTERS)
    assert space.conditions == {
        1: [((0, 1),), ((0, 2),)],
        2: [((0, 1),)],
        3: [((0, 2),)],
        4: [((0, 2),)],
        5: [((0, 2), (4, 1))],
    }
    tree, dart = space.decode(np.array([[0.5, 0.25, 1, 1, 1, 0.75], [1, 0.25, 1, 1, 1, 0.75]]))
    assert tree["booster"] == {"name": "tree", "rate": 0.25, "depth": 4}
    assert dart["booster"] == {"name": "dart", "rate": 0.25, "depth": 8, "drop": 0.75}


def test_directly_nested_choices_keep_separate_coordinates():
    inner = Choice([RATE, "b"])
    space = ParameterSpace({"x": Choice([Choice([inner, "a"]), inner])})
    points = np.random.default_rng(0).random((200, space.dimension))
    for config in (configs := space.decode(points)):
        point, exact = space.encode(config)
        assert space.decode_point(np.nan_to_num(point), exact) == config
    assert {c["x"] if isinstance(c["x"], str) else "rate" for c in configs} == {"a", "b", "rate"}


def test_encode_prefers_complete_branch():
    space = ParameterSpace({"m": Choice([{"a": RATE, "b": RATE}, {"a": RATE}])})
    point, _ = space.encode({"m/a": 0.3})
    np.testing.assert_array_equal(point, [0.75, 0.3, np.nan])
    assert space.is_complete(point)
    assert not space.is_complete(space.encode({"m/b": 0.3})[0])
    assert space.is_complete(space.encode({"m/a": 0.3, "m/b": 0.3})[0])


def test_serialised_definition_is_plain_data_and_round_trips():
    domains = {f"d{index}": domain for index, domain in enumerate(CONTINUOUS + DISCRETE)}
    space = convert_space(NESTED | domains | {"mask": subset(3)})
    data = serialise_definition(space.definition)
    assert "skewtune" not in json.dumps(data)
    assert deserialise_definition(data) == space.definition
    with pytest.raises(InputError, match="'real' with"):
        deserialise_definition(("real", {"low": ("constant", 0), "high": ("constant", 1)}))
