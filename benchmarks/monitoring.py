"""The share of rows that raise an alarm on the Tennessee Eastman plant, for each statistic.

python benchmarks/monitoring.py tep.npz

The file holds the normal runs `X` and `X_test`, and runs `X_faultNN` that are faulty from row 160.
"""

import sys

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kernfold import KernelPCADetector

plant = np.load(sys.argv[1])
runs = {"normal run": plant["X_test"]}
runs |= {f"fault {int(name[-2:])}": plant[name][160:] for name in sorted(plant) if "fault" in name}
print("| kernel | `statistic` |", " | ".join(runs), "|")
for kernel in ("linear", "rbf"):
    for statistic in ("error", "t2", "both"):
        detector = KernelPCADetector(kernel=kernel, statistic=statistic)
        model = make_pipeline(StandardScaler(), detector).fit(plant["X"])
        shares = (f"{np.mean(model.predict(rows) == -1):.1%}" for rows in runs.values())
        print(f"| {kernel} | {statistic} |", " | ".join(shares), "|")
