"""Feature-space geometry from the whole kernel matrix. It imports nothing from kernfold."""

import numpy as np
from sklearn.metrics import pairwise_kernels


class Subspace:
    """The span of the leading `count` components of `X`, through the mean."""

    def __init__(self, X, count, kernel="rbf", **arguments):
        self.X, self.kernel = X, lambda A, B: pairwise_kernels(A, B, kernel, **arguments)
        self.matrix, centring = self.kernel(X, X), np.eye(len(X)) - 1 / len(X)
        values, vectors = np.linalg.eigh(centring @ self.matrix @ centring)
        self.axes = centring @ vectors[:, -count:] / np.sqrt(values[-count:])

    def amounts(self, rows):
        """Return each row's projection, as amounts of the training rows' images."""
        scores = (self.kernel(rows, self.X) - self.matrix.mean(axis=0)) @ self.axes
        return scores @ self.axes.T + 1 / len(self.X)

    def distances(self, points, amounts):
        """Return the squared distance of each point's image from its own target."""
        own = np.array([self.kernel(point[None], point[None])[0, 0] for point in points])
        return own + np.vecdot(amounts @ self.matrix - 2 * self.kernel(points, self.X), amounts)

    def errors(self, rows):
        return self.distances(rows, self.amounts(rows))

    def fixed_point(self, rows):
        """Run the plain iteration of Mika and others, for the RBF kernel."""
        amounts = self.amounts(rows)
        for _ in range(300):
            pulls = amounts * self.kernel(rows, self.X)
            rows = pulls @ self.X / pulls.sum(axis=1, keepdims=True)
        return rows


def ring(n, noise=0.05, seed=0):
    random = np.random.default_rng(seed)
    angle = random.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle)]) + random.normal(0, noise, (n, 2))
