"""imbalanced-learn's SMOTE variants at their defaults, as far as the smallest class allows."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from imblearn import combine, over_sampling


@dataclass
class SMOTEVariant:
    """Resample class codes by one variant, and list any departure from it in ``notes_``.

    ``variant`` is "plain", "adasyn", "borderline", "svm", "kmeans", "enn" or "tomek".
    """

    variant: str
    random_state: int

    def fit_resample(self, X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seed, sizes = self.random_state, np.bincount(y)
        max_neighbours = int(sizes.min()) - 1
        if not max_neighbours:
            self.notes_ = ["copied rows, as a class had only one"]
            return over_sampling.RandomOverSampler(random_state=seed).fit_resample(X, y)
        default_k = 2 if self.variant == "kmeans" else 5
        k, m = min(default_k, max_neighbours), min(10, len(y) - 1)
        self.notes_ = ["used fewer neighbours, as a class was small"] * (k < default_k)
        smote = over_sampling.SMOTE(k_neighbors=min(5, max_neighbours), random_state=seed)
        sampler = {
            "plain": smote,
            "adasyn": over_sampling.ADASYN(n_neighbors=k, random_state=seed),
            "borderline": over_sampling.BorderlineSMOTE(
                k_neighbors=k, m_neighbors=m, random_state=seed
            ),
            "svm": over_sampling.SVMSMOTE(k_neighbors=k, m_neighbors=m, random_state=seed),
            "kmeans": over_sampling.KMeansSMOTE(k_neighbors=k, random_state=seed),
            "enn": combine.SMOTEENN(smote=smote),
            "tomek": combine.SMOTETomek(smote=smote),
        }[self.variant]
        # The variants raise these when they find no cluster, border or support vector.
        with suppress(RuntimeError, ValueError):
            new_X, new_y = sampler.fit_resample(X, y)
            if len(np.unique(new_y)) == len(np.unique(y)):
                if np.ptp(sizes) and np.array_equal(new_y, y):
                    self.notes_.append("found no rows to add")
                return new_X, new_y
        self.notes_.append("fell back to plain SMOTE")
        return smote.fit_resample(X, y)
