"""A law on finitely many atoms, in fractions."""

from fractions import Fraction

import numpy as np

fractions = np.vectorize(Fraction, otypes=[object])


def minor(matrix, row, column):
    return np.delete(np.delete(matrix, row, 0), column, 1)


def determinant(matrix):
    terms = [(-1) ** j * matrix[0, j] * determinant(minor(matrix, 0, j)) for j in range(len(matrix))]
    return sum(terms) if terms else 1


def inverse(matrix):
    places = range(len(matrix))
    adjugate = [[(-1) ** (i + j) * determinant(minor(matrix, j, i)) for j in places] for i in places]
    return np.array(adjugate, object) / determinant(matrix)


def form(left, matrix, right):
    return (left @ matrix * right).sum(axis=-1)


class Exact:
    def __init__(self, scores, labels, weights=None):
        self.scores, labels = fractions(np.array(scores, object)), np.array(labels)
        weights = np.full(len(labels), Fraction(1, len(labels))) if weights is None else weights
        cells = [labels == label for label in labels]
        self.own_means = np.array([weights[cell] @ self.scores[cell] / sum(weights[cell]) for cell in cells])
        self.between = self.own_means.T * weights @ self.own_means
        self.total = self.scores.T * weights @ self.scores

    @property
    def ratio(self):
        return determinant(self.between) / determinant(self.total)

    @property
    def retention(self):
        return float(self.ratio) ** (1 / len(self.total))

    def gains(self):
        """Each atom's influence on ln det B, before centring."""
        return form(2 * self.scores - self.own_means, inverse(self.between), self.own_means)

    def costs(self):
        """The same for ln det V."""
        return form(self.scores, inverse(self.total), self.scores)

    def influences(self):
        return self.gains() - self.costs()
