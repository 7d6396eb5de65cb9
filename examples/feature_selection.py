"""Choose features with BPSOSearch, then test the choice on held-out rows."""

from ray import tune
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB

from skewtune.search import BPSOSearch, subset, unpack_mask
from skewtune.search.cluster import ray_session


def train(config, X, y):
    mask = unpack_mask(config["features"])
    if not mask.any():
        return {"score": 0.0}
    accuracy = cross_val_score(GaussianNB(), X[:, mask], y, cv=3).mean()
    return {"score": accuracy - 0.001 * mask.sum()}


table = load_breast_cancer()
X_train, X_test, y_train, y_test = train_test_split(
    table.data, table.target, stratify=table.target, random_state=0
)

with ray_session():
    results = tune.Tuner(
        tune.with_parameters(train, X=X_train, y=y_train),
        # {name: tune.choice([False, True]) for name in names} works too, a column for each.
        param_space={"features": subset(X_train.shape[1])},
        tune_config=tune.TuneConfig(
            search_alg=BPSOSearch(seed=0, inertia=1),
            metric="score",
            mode="max",
            num_samples=40,
            max_concurrent_trials=2,
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(verbose=0),
    ).fit()

mask = unpack_mask(results.get_best_result().config["features"])
accuracy = GaussianNB().fit(X_train[:, mask], y_train).score(X_test[:, mask], y_test)
print(f"Kept {mask.sum()} of {len(mask)} features: {', '.join(table.feature_names[mask])}")
print(f"Accuracy on held-out rows: {accuracy:.3f}")
