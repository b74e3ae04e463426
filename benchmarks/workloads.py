"""The benchmark's data. All of it is generated, or ships with scikit-learn."""

import numpy as np
from sklearn import datasets
from sklearn.feature_extraction.image import extract_patches_2d


def roll(n, noise=1.0):
    return datasets.make_swiss_roll(n, noise=noise, random_state=0)[0]


def rings(n):
    return 3 * datasets.make_circles(n, noise=0.03, factor=1 / 6, random_state=0)[0]


def mixture(n, d):
    """Twenty overlapping groups, with variances that fall as real tables' do, and sum to d."""
    random = np.random.default_rng(0)
    rows = random.standard_normal((n, d)) + random.standard_normal((20, d))[np.arange(n) % 20]
    spreads = np.arange(1, d + 1) ** -0.5
    return rows * (spreads * np.sqrt(d / 2 / (spreads @ spreads)))


def patches():
    """Every 3 × 3 patch of scikit-learn's two photographs."""
    photos = datasets.load_sample_images().images
    return np.vstack([extract_patches_2d(photo, (3, 3)).reshape(-1, 27) for photo in photos]) / 255


def places(n):
    """Points on a square map: most of them in 300 towns of very unequal size."""
    random = np.random.default_rng(0)
    towns, sizes = random.random((300, 2)), random.pareto(1.2, 300) + 1
    town, points = random.choice(300, n, p=sizes / sizes.sum()), random.random((n, 2))
    spreads = 0.006 * sizes[town, None] ** 0.3
    urban = towns[town] + random.standard_normal((n, 2)) * spreads
    return np.where(random.random((n, 1)) < 0.7, urban % 1, points)


def sensors(n, seed=0):
    """Twelve readings that depend smoothly on four hidden causes, with noise."""
    mix, random = np.random.default_rng(0).standard_normal((4, 12)), np.random.default_rng(seed)
    causes = random.standard_normal((n, 4)) * [1, 0.7, 0.4, 0.2]
    return 1.5 * np.tanh(causes @ mix) + random.normal(0, 0.05, (n, 12))


def classes(n, d, count):
    random, labels = np.random.default_rng(0), np.arange(n) % count
    rows = random.standard_normal((n, d))
    for label, mean in enumerate(random.standard_normal((count, d)) * 3 / np.sqrt(d)):
        rows[label::count] += mean
    return rows, labels


# name: (data, components, gamma)
KERNEL_PCA = {
    "roll-1k": (lambda: roll(1000, 0.2), 2, 0.1),
    "digits": (lambda: datasets.load_digits().data, 10, 1e-3),
    "roll-3k": (lambda: roll(2800), 2, 1e-3),
    "roll-20k": (lambda: roll(20_000), 2, 1e-3),
    "rings-20k": (lambda: rings(20_000), 2, 0.5),
    "local-20k": (lambda: roll(20_000, 0.2), 2, 0.1),
    "table-16k": (lambda: mixture(16_000, 16), 10, 1 / 16),
    "wide-10k": (lambda: mixture(10_000, 784), 50, 1 / 784),
    "roll-1m": (lambda: roll(1_000_000), 2, 1e-3),
}

# name: (data, shrinkage)
LDA = {
    "lda-iris": (lambda: datasets.load_iris(return_X_y=True), None),
    "lda-tall": (lambda: classes(1_000_000, 100, 10), None),
    "lda-tall-auto": (lambda: classes(1_000_000, 100, 10), "auto"),
    "lda-784": (lambda: classes(60_000, 784, 10), None),
    "lda-wide": (lambda: classes(200, 4000, 4), 0.5),
}
