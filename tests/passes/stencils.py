"""Stencils with every kind of edge."""

import tepal
from tepal import f32, i16, i32, u8

H, W = 12, 20


def clamp(i, n):
    return min(max(i, 0), n - 1)


def mirror(i, n):
    return -i if i < 0 else 2 * n - 2 - i if i >= n else i


@tepal.kernel
def clamped(image: u8[H, W], out: i16[H, W]):
    for y in range(H):
        for x in range(W):
            total = i16(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += i16(image[clamp(y + dy, H), clamp(x + dx, W)]) << (dy + 1) ^ (dx + 1)
            out[y, x] = total


@tepal.kernel
def mirrored(image: u8[H, W], weights: u8[5, 5], out: i32[H, W]):
    for y in range(H):
        for x in range(W):
            total = i32(0)
            for dy in range(5):
                for dx in range(5):
                    total += i32(image[mirror(y + dy - 2, H), mirror(x + dx - 2, W)] ^ weights[dy, dx])
            out[y, x] = total


@tepal.kernel
def life(cells: u8[H, W], out: u8[H, W]):
    for y in range(H):
        for x in range(W):
            around = u8(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    around += cells[(y + dy) % H, (x + dx) % W] & 1
            out[y, x] = around == 3 or (around == 4 and cells[y, x] & 1 == 1)


@tepal.kernel
def padded(image: u8[H, W], out: u8[H, W]):
    for y in range(H):
        for x in range(W):
            most = u8(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    if 0 <= y + dy < H and 0 <= x + dx < W:
                        most = max(most, image[y + dy, x + dx])
            out[y, x] = most


@tepal.kernel
def wide(image: u8[H, W], out: i16[H, W]):
    for y in range(H):
        for x in range(W):
            total = i16(0)
            for dy in range(-3, 4):
                for dx in range(-3, 4):
                    total += i16(image[clamp(y + dy, H), clamp(x + dx, W)])
            out[y, x] = total


@tepal.kernel
def line(x: i16[H * W], out: i32[H * W]):
    for n in range(H * W):
        total = i32(0)
        for k in range(7):
            total += i32(x[clamp(n + k - 3, H * W)]) * (k + 1)
        out[n] = total


@tepal.kernel
def flat(image: u8[H * W], out: i16[H * W]):
    for y in range(H):
        for x in range(W):
            up, down = image[clamp(y - 1, H) * W + x], image[clamp(y + 1, H) * W + x]
            left, right = image[y * W + clamp(x - 1, W)], image[y * W + clamp(x + 1, W)]
            out[y * W + x] = i16(up) - down + 2 * (i16(left) - right)


@tepal.kernel
def halved(image: u8[H, W], out: i16[H // 2, W // 2]):
    for y in range(H // 2):
        for x in range(W // 2):
            total = i16(0)
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += i16(image[clamp(2 * y + dy, H), clamp(2 * x + dx, W)]) * (dx + 2)
            out[y, x] = total


@tepal.kernel
def planes(a: f32[2, H, W], b: u8[H, W], out: f32[2, H, W], sums: i32[H]) -> i32:
    whole = i32(0)
    for c in range(2):
        for y in range(H):
            row = i32(0)
            for x in range(W):
                up, down, left = clamp(y - 1, H), clamp(y + 1, H), mirror(x - 2, W)
                out[c, y, x] = (a[c, up, x] + a[c, down, x]) - (a[c, y, left] + a[c, y, x])
                row += i32(b[up, left]) + b[y, (x + 1) % W] - b[down, x]
            sums[y] += row
            whole ^= row
    return whole
