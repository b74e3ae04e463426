"""Monitor a simulated machine with six sensors. One fades, but stays within its usual range."""

import matplotlib.pyplot as plt
import numpy as np

from kernfold import KernelPCADetector
from kernfold.plot import ControlChartDisplay

rng = np.random.default_rng(0)


def readings(count):
    phase = np.cumsum(rng.uniform(0.05, 0.25, count))
    waves = [np.sin(speed * phase + lag) for speed in (1, 2) for lag in (0, 1, 2)]
    return np.column_stack(waves) + rng.normal(scale=0.05, size=(count, 6))


detector = KernelPCADetector().fit(readings(1000))

X = readings(600)
X[400:, 3] *= np.linspace(0.6, 0, 200)  # sensor 4 fades, from row 400 on
alarms = detector.predict(X) == -1
blame = detector.contributions(X[alarms]).mean(axis=0)

figure, axes = plt.subplots(1, 2, figsize=(11, 3.8), width_ratios=[3, 1], layout="constrained")
ControlChartDisplay.from_estimator(detector, X, ax=axes[0])
axes[0].axvspan(400, 600, color="0.92", zorder=0)
axes[0].text(
    395, 0.95, "Sensor 4 fades →", ha="right", va="top", transform=axes[0].get_xaxis_transform()
)
axes[1].bar(range(1, 7), blame)
axes[1].set(title="Which sensor?", xlabel="Sensor", ylabel="Mean contribution")
axes[1].set_xticks(range(1, 7))
figure.savefig("novelty.png")
