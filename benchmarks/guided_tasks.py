"""The problems of ``guided.py``: BBOB functions and YAHPO Gym's surrogates. Lower is better.

YAHPO Gym is by Pfisterer et al. (2022). Its files, from GitHub's slds-lmu/yahpo_data, belong in
the directory ``yahpo`` of ``--data``.
"""

import csv
import json
import math
from functools import cache

import numpy as np

RBV2_OUTPUTS = "acc bac auc brier f1 logloss timetrain timepredict memory"
#: The network's numeric inputs, categorical inputs (task id first) and outputs, in order; then the
#: names of the fidelity, the accuracy and the training time.
SCENARIOS = {
    "lcbench": (
        "epoch batch_size learning_rate momentum weight_decay num_layers max_units max_dropout",
        "OpenML_task_id",
        "time val_accuracy val_cross_entropy val_balanced_accuracy test_cross_entropy"
        " test_balanced_accuracy",
        "epoch val_accuracy time",
    ),
    "rbv2_rpart": (
        "cp maxdepth minbucket minsplit trainsize repl",
        "task_id num.impute.selected.cpo",
        RBV2_OUTPUTS,
        "trainsize acc timetrain",
    ),
    "rbv2_xgboost": (
        "nrounds eta gamma lambda alpha subsample max_depth min_child_weight colsample_bytree"
        " colsample_bylevel rate_drop skip_drop trainsize repl",
        "task_id booster num.impute.selected.cpo",
        RBV2_OUTPUTS,
        "trainsize acc timetrain",
    ),
}


class BBOBProblem:
    """One BBOB function. Its loss is the distance from the optimal value."""

    def __init__(self, function, dimension, instance):
        import ioh

        self.name = f"f{function}-{dimension}d-i{instance}"
        bounds = {"lower": -5, "upper": 5, "log": False, "type": "uniform_float"}
        self.parameters = {f"x{index}": bounds for index in range(dimension)}
        self.conditions = {}
        self._function = ioh.get_problem(function, instance, dimension)

    def evaluate_config(self, config):
        value = self._function([config[name] for name in self.parameters])
        return {"loss": value - self._function.optimum.y}


class YAHPOProblem:
    """One task of one scenario.

    ``parameters`` maps a name to {"choices"} or {"lower", "upper", "log", "type"}. ``conditions``
    maps a parameter to its parent and the parent's values that activate it.
    """

    def __init__(self, directory, scenario, task):
        self.name = f"{scenario}-{task}"
        self._numeric, self._categorical, outputs, roles = map(str.split, SCENARIOS[scenario])
        self._fidelity, accuracy, time = roles
        self._columns = [outputs.index(accuracy), outputs.index(time)]
        description, self._codes, self._session = load_scenario(directory, scenario)
        self.parameters = {entry["name"]: entry for entry in description["hyperparameters"]}
        self.max_fidelity = self.parameters[self._fidelity]["upper"]
        self._fixed = {self._categorical[0]: task, "repl": 10}
        for name in (self._fidelity, *self._fixed):
            self.parameters.pop(name, None)
        self.conditions = {
            entry["child"]: (entry["parent"], entry.get("values") or [entry["value"]])
            for entry in description["conditions"]
        }
        bounds = read_bounds(directory)
        self._low, self._high = (bounds[scenario, task, accuracy, end] for end in ("min", "max"))

    def evaluate_curve(self, config, fidelities):
        """Return the normalised regret of accuracy, and the training time, at each fidelity."""
        row = config | self._fixed
        categorical = [[self._codes[name][row[name]] for name in self._categorical]]
        numeric = np.array([[row.get(name, 0) for name in self._numeric]] * len(fidelities), "f4")
        numeric[:, self._numeric.index(self._fidelity)] = fidelities
        inputs = np.array(categorical * len(fidelities), np.int32), numeric
        feed = {port.name: x for port, x in zip(self._session.get_inputs(), inputs, strict=True)}
        return [
            {"loss": (self._high - accuracy) / (self._high - self._low), "time": time}
            for accuracy, time in self._session.run(None, feed)[0][:, self._columns].tolist()
        ]

    def evaluate_config(self, config):
        return self.evaluate_curve(config, [self.max_fidelity])[0]


@cache
def load_scenario(directory, scenario):
    """Return a scenario's space description, category codes and network."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    description, codes = (
        json.loads((directory / scenario / f"{name}.json").read_text())
        for name in ("config_space", "encoding")
    )
    return (
        description,
        codes,
        onnxruntime.InferenceSession(directory / scenario / "model.onnx", options),
    )


@cache
def read_bounds(directory):
    with (directory / "instance_target_statistics.csv").open() as file:
        return {
            (row["scenario"], row["instance"], row["metric"], row["statistic"]): float(row["value"])
            for row in csv.DictReader(file)
            if row["scenario"] in SCENARIOS
        }


def list_yahpo_problems(directory, scenario, *, development, limit=math.inf):
    """Return tasks at even indices: the first nine for development, else ``limit`` of the rest."""
    task_parameter = SCENARIOS[scenario][1].split()[0]
    entries = load_scenario(directory, scenario)[0]["hyperparameters"]
    tasks = next(entry["choices"] for entry in entries if entry["name"] == task_parameter)[::2]
    tasks = tasks[:9] if development else tasks[9 : min(9 + limit, len(tasks))]
    return [YAHPOProblem(directory, scenario, task) for task in tasks]
