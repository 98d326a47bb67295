"""MurmurHash3 of 16-byte keys, as for a hash table: a key a cycle."""

import tepal
from tepal import u32


def rotl(x, n):
    return x << n | x >> 32 - n


@tepal.kernel
def murmur3(keys: u32[512, 4], seed: u32, out: u32[512]):
    for n in range(512):
        h = seed
        for word in keys[n]:
            h = rotl(h ^ rotl(word * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64
        h ^= 16
        h = (h ^ h >> 16) * 0x85EBCA6B
        h = (h ^ h >> 13) * 0xC2B2AE35
        out[n] = h ^ h >> 16
