"""Methods that resample with fixed parameters."""

from functools import partial

from imblearn.over_sampling import RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler

from skewtune.algorithms.samplers.cluster import ClusterUnderSampler
from skewtune.algorithms.samplers.smote_family import SMOTEVariant
from skewtune.pipelines.method import Method

RANDOM_UNDER = Method("random undersampling", sampler=RandomUnderSampler)
RANDOM_OVER = Method("random oversampling", sampler=RandomOverSampler)
CLUSTER = Method("cluster undersampling", sampler=ClusterUnderSampler)
SMOTE = Method("SMOTE", sampler=partial(SMOTEVariant, "plain"))
ADASYN = Method("ADASYN", sampler=partial(SMOTEVariant, "adasyn"))
BORDERLINE_SMOTE = Method("Borderline-SMOTE", sampler=partial(SMOTEVariant, "borderline"))
SVM_SMOTE = Method("SVM-SMOTE", sampler=partial(SMOTEVariant, "svm"))
KMEANS_SMOTE = Method("k-means SMOTE", sampler=partial(SMOTEVariant, "kmeans"))
SMOTE_ENN = Method("SMOTE with edited nearest neighbours", sampler=partial(SMOTEVariant, "enn"))
SMOTE_TOMEK = Method("SMOTE with Tomek links removed", sampler=partial(SMOTEVariant, "tomek"))
