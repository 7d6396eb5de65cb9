"""GuidedMPASearch proposes configs, and ASHA stops the poor ones after a few epochs."""

import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from sklearn.datasets import load_digits
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split

from skewtune.search import GuidedMPASearch
from skewtune.search.cluster import ray_session

EPOCHS = 9


class Digits(tune.Trainable):
    def setup(self, config):
        X, y = load_digits(return_X_y=True)
        self.split = train_test_split(X / 16, y, stratify=y, random_state=0)
        self.reset_config(config)

    def reset_config(self, config):
        self.model = SGDClassifier(learning_rate="constant", random_state=0, **config)
        return True

    def step(self):
        X_train, X_valid, y_train, y_valid = self.split
        self.model.partial_fit(X_train, y_train, classes=np.arange(10))
        return {"error": 1 - self.model.score(X_valid, y_valid)}


with ray_session():
    results = tune.Tuner(
        Digits,
        param_space={"eta0": tune.loguniform(1e-5, 1), "alpha": tune.loguniform(1e-6, 1)},
        tune_config=tune.TuneConfig(
            search_alg=GuidedMPASearch(seed=0),
            scheduler=ASHAScheduler(max_t=EPOCHS, reduction_factor=3),
            metric="error",
            mode="min",
            num_samples=20,
            max_concurrent_trials=2,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            verbose=0, checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False)
        ),
    ).fit()

best = results.get_best_result()
epochs = results.get_dataframe()["training_iteration"].sum()
print(f"Best config: {best.config}, with a validation error of {best.metrics['error']:.3f}")
print(f"Trained {epochs} of {EPOCHS * len(results)} possible epochs")
