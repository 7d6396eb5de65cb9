"""Yang et al. (2009): undersampling by particle swarms."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from skewtune.algorithms.learners import YANG_CLASSIFIERS
from skewtune.experiments.papers.datasets import PIMA, UCI, Dataset
from skewtune.experiments.papers.paper import (
    BOTH,
    LEAK_FREE,
    PAPER_PROTOCOL,
    Ablation,
    Paper,
    PaperStudy,
    Run,
    Scope,
)
from skewtune.pipelines.method import Method
from skewtune.pipelines.registry import get_method
from skewtune.tables import Table

CLASSIFIERS = {name: name for name in YANG_CLASSIFIERS}
SAMPLERS = {
    "PSO": get_method("bpso"),
    "RU": get_method("random-under"),
    "RO": get_method("random-over"),
    "Cluster": get_method("cluster"),
}


def create_runs(table: Table, scope: Scope) -> Iterator[Run]:
    methods = SAMPLERS | {"none": get_method("none")}
    yield Run(
        BOTH, PaperStudy.create("samplers", table, scope, methods, CLASSIFIERS, folds=3, repeats=3)
    )


def create_ablation_runs(table: Table, scope: Scope) -> Iterator[Run]:
    at_random = {"PSO (random subsets)": _create_swarm_variant(searcher="random", options={})}
    yield Run(BOTH, PaperStudy.create("random", table, scope, at_random, CLASSIFIERS, folds=3))
    # This one decides a default, so it gets every repeat.
    bound = {
        "PSO (symmetric bound)": _create_swarm_variant(options={"velocity_bound": "symmetric"})
    }
    yield Run(
        BOTH, PaperStudy.create("bound", table, scope, bound, CLASSIFIERS, folds=3, repeats=3)
    )


def _create_swarm_variant(**changes: Any) -> Method:
    method = get_method("bpso")
    return replace(method, search_config=replace(method.search_config, **changes))


YANG = Paper(
    name="yang",
    title="Yang et al. (2009): particle swarm undersampling",
    citation="Yang, Xu, Zhou, Zhang and Zomaya (2009). A particle swarm based hybrid system for "
    "imbalanced medical data sampling. BMC Genomics 10(Suppl 3), S34. "
    "doi:10.1186/1471-2164-10-S3-S34",
    protocols={
        PAPER_PROTOCOL: "3 x 3-fold cross-validation. Each training fold is sampled by three "
        "swarms of 100 particles over 150 iterations, scored on inner folds.",
        LEAK_FREE: "The same: this paper's protocol has no leak.",
    },
    datasets=[
        Dataset(
            "Blood",
            "blood_transfusion.csv",
            UCI + "blood-transfusion/transfusion.data",
            (178, 570),
            "1",
            target="donated",
        ),
        Dataset(
            "Survival",
            "haberman.csv",
            UCI + "haberman/haberman.data",
            (81, 225),
            "2",
            target="survival_status",
        ),
        Dataset("Diabetes", "pima_diabetes.arff", PIMA, (268, 500), "tested_positive"),
        # "time" is the time to recurrence, which gives the outcome away.
        Dataset(
            "Breast",
            "wpbc.csv",
            UCI + "breast-cancer-wisconsin/wpbc.data",
            (47, 151),
            "R",
            target="outcome",
            drop=("id", "time"),
        ),
    ],
    private=("AMD-CGA", "AMD-Neov"),
    runs=create_runs,
    ablation_runs=create_ablation_runs,
    ablations=[
        Ablation("Does the swarm beat as many random subsets?", "PSO", ("PSO (random subsets)",)),
        Ablation(
            "Should velocities be bound literally to [0.018, 0.982], or to [-4, 4]?",
            "PSO",
            ("PSO (symmetric bound)",),
        ),
    ],
    proposed="PSO",
    ranked=list(SAMPLERS),
    classifiers=YANG_CLASSIFIERS,
    metrics=("auc", "f1", "gmean"),
    leaks=False,
    remarks=[
        "The classifiers follow Weka's defaults, but are not Weka.",
        "The method 'none', which does not sample, is our addition.",
    ],
)
