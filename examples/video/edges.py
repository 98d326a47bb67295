"""Blur, Sobel and threshold, as three plain nests. On AXI4-Stream they run at once, a pixel a cycle."""

import numpy as np

import tepal
from tepal import i16, u8

BLUR = np.outer([1, 2, 1], [1, 2, 1]).astype(np.int16)
SLOPE = np.outer([1, 2, 1], [-1, 0, 1]).astype(np.int16)


def weigh(image, y, x, weights):
    total = i16(0)
    for i in range(3):
        for j in range(3):
            total += i16(image[y + i, x + j]) * weights[i, j]
    return total


def edges_of_size(height, width):
    @tepal.kernel
    def edges(image: u8[height, width], out: u8[height - 4, width - 4], threshold: i16):
        blurred = np.empty((height - 2, width - 2), np.uint8)
        slope = np.empty((height - 4, width - 4), np.int16)
        for y in range(height - 2):
            for x in range(width - 2):
                blurred[y, x] = weigh(image, y, x, BLUR) >> 4
        for y in range(height - 4):
            for x in range(width - 4):
                slope[y, x] = abs(weigh(blurred, y, x, SLOPE)) + abs(weigh(blurred, y, x, SLOPE.T))
        for y in range(height - 4):
            for x in range(width - 4):
                out[y, x] = 255 if slope[y, x] > threshold else 0

    return edges


def period(height, width):
    """A cycle for each pixel, and as many as three more lines would take."""
    return (height + 3) * (width + 1)


edges = edges_of_size(480, 640)
