"""Write a small simulated study into the current directory, laid out as a lab would have it.

expression.csv.gz   2,000 genes in rows, 80 samples in columns (log2 expression)
phenotypes.csv      sample, patient and diagnosis, in another order; 20 patients gave two samples
new_samples.csv.gz  the same genes for 8 more patients, the first two of whom relapse

A quarter of the patients relapse, which shifts 30 of the genes by 0.9 standard deviations.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

N_GENES, N_INFORMATIVE, SHIFT = 2000, 30, 0.9
N_PATIENTS, N_SAMPLED_TWICE, N_NEW = 60, 20, 8
FILES = ("expression.csv.gz", "phenotypes.csv", "new_samples.csv.gz")

if taken := [name for name in FILES if Path(name).exists()]:
    sys.exit(f"{taken[0]} is already here; run this in another directory.")

rng = np.random.default_rng(0)
genes = pd.Index([f"GENE{number:04d}" for number in range(1, N_GENES + 1)], name="gene")
baseline, spread = rng.normal(8, 1.5, N_GENES), rng.uniform(0.4, 1.0, N_GENES)
effect = np.zeros(N_GENES)
effect[rng.choice(N_GENES, N_INFORMATIVE, replace=False)] = rng.choice(
    [-SHIFT, SHIFT], N_INFORMATIVE
)


def measure(relapses, patients, samples):
    """Return the matrix of these samples. Two from one patient share 64% of their variance."""
    personal = 0.8 * rng.normal(size=(len(relapses), N_GENES)) + np.outer(relapses, effect)
    scores = personal[patients] + 0.6 * rng.normal(size=(len(patients), N_GENES))
    return pd.DataFrame((baseline + spread * scores).T.round(3), genes, samples)


relapses = np.arange(N_PATIENTS) % 4 == 0
patients = np.concatenate([np.arange(N_PATIENTS), np.arange(N_SAMPLED_TWICE)])
samples = [f"S{number:03d}" for number in rng.permutation(len(patients)) + 1]
measure(relapses, patients, samples).sort_index(axis=1).to_csv(FILES[0])
phenotypes = {
    "sample": samples,
    "patient": [f"P{patient + 1:02d}" for patient in patients],
    "diagnosis": np.where(relapses[patients], "relapse", "remission"),
}
pd.DataFrame(phenotypes).sort_values("patient", kind="stable").to_csv(FILES[1], index=False)
new = np.arange(N_NEW)
measure(new < 2, new, [f"N{number:03d}" for number in new + 1]).to_csv(FILES[2])
print("Wrote", ", ".join(FILES))
