"""Sobel edge detection on an 8-bit image: |Gx| + |Gy|, limited to 255."""

import numpy as np

import tepal
from tepal import i16, u8

HEIGHT, WIDTH = 24, 32
WEIGHTS = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.int8)


@tepal.kernel
def sobel(image: u8[HEIGHT, WIDTH], edges: u8[HEIGHT - 2, WIDTH - 2]):
    for y in range(HEIGHT - 2):
        for x in range(WIDTH - 2):
            across = down = i16(0)
            for i in range(3):
                for j in range(3):
                    pixel = i16(image[y + i, x + j])
                    across += pixel * WEIGHTS[i, j]
                    down += pixel * WEIGHTS[j, i]
            edges[y, x] = min(abs(across) + abs(down), 255)
