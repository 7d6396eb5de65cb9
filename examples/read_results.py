"""Read a finished search back as dataframes, from Tune's directory alone."""

from pathlib import Path

from ray import tune

from skewtune.search import PRMPASearch
from skewtune.search.cluster import ray_session


def train(config):
    for step in range(1, 4):
        tune.report({"loss": (config["x"] - 2) ** 2 + config["model"]["depth"] / step})


with ray_session():
    results = tune.Tuner(
        train,
        param_space={"x": tune.uniform(-5, 5), "model": {"depth": tune.randint(1, 6)}},
        tune_config=tune.TuneConfig(
            search_alg=PRMPASearch(seed=0),
            metric="loss",
            mode="min",
            num_samples=15,
            max_concurrent_trials=2,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(storage_path=str(Path("results").resolve()), verbose=0),
    ).fit()

# Later, in any process, and without Ray running:
analysis = tune.ExperimentAnalysis(
    results.experiment_path, default_metric="loss", default_mode="min"
)

trials = analysis.dataframe().sort_values("timestamp")  # A row for each trial.
trials["best_so_far"] = trials["loss"].cummin()
print(trials[["config/x", "config/model/depth", "loss", "best_so_far"]].to_string(index=False))

steps = analysis.best_dataframe  # A row for each report of the best trial.
print(steps[["training_iteration", "loss"]].to_string(index=False))
