"""A two-layer f32 network with ReLU and softmax. Its weights, random here, become constant tables."""

import numpy as np

import tepal
from tepal import f32

INPUTS, HIDDEN, CLASSES = 16, 12, 4

_random = np.random.default_rng(0)
W1, B1, W2, B2 = (
    _random.normal(0, 0.5, shape).astype(np.float32)
    for shape in ((HIDDEN, INPUTS), HIDDEN, (CLASSES, HIDDEN), CLASSES)
)


@tepal.kernel
def dense(weights: f32[:, :], biases: f32[:], x: f32[:]):
    y = biases.copy()
    for i in range(len(y)):
        for j in range(len(x)):
            y[i] += weights[i, j] * x[j]
    return y


@tepal.kernel
def softmax(scores: f32[CLASSES], out: f32[CLASSES]):
    largest = scores[0]
    for score in scores:
        largest = max(largest, score)
    total = f32(0)
    for i in range(CLASSES):
        out[i] = np.exp(scores[i] - largest)
        total += out[i]
    for i in range(CLASSES):
        out[i] /= total


@tepal.kernel
def network(x: f32[INPUTS], probabilities: f32[CLASSES]):
    hidden = dense(W1, B1, x)
    for i in range(HIDDEN):
        hidden[i] = max(hidden[i], 0)
    softmax(dense(W2, B2, hidden), probabilities)
