"""Tune a scikit-learn pipeline with PRMPASearch, then test the best config on held-out rows."""

from ray import tune
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from skewtune.search import PRMPASearch
from skewtune.search.cluster import ray_session


def create_model(config):
    return make_pipeline(StandardScaler(), SVC(**config))


def train(config, X, y):
    scores = cross_val_score(create_model(config), X, y, cv=3, scoring="balanced_accuracy")
    return {"score": scores.mean()}


X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

with ray_session():  # A private Ray on loopback. ray.init() does as well.
    results = tune.Tuner(
        tune.with_parameters(train, X=X_train, y=y_train),
        param_space={
            "C": tune.loguniform(1e-2, 1e3),
            "gamma": tune.loguniform(1e-4, 1),
            "class_weight": tune.choice([None, "balanced"]),
        },
        tune_config=tune.TuneConfig(
            search_alg=PRMPASearch(seed=0, points_to_evaluate=[{"C": 1, "gamma": 0.03}]),
            metric="score",
            mode="max",
            num_samples=30,
            max_concurrent_trials=2,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(verbose=0),
    ).fit()

best = results.get_best_result()
accuracy = create_model(best.config).fit(X_train, y_train).score(X_test, y_test)
print(f"Best config: {best.config}")
print(f"Tuning score: {best.metrics['score']:.3f}; accuracy on held-out rows: {accuracy:.3f}")
