"""The chips that a design can be held to."""

from __future__ import annotations

from ..backend.estimate import Area

PARTS = {
    "ecp5-12k": Area(12_144, 12_144, 28, 32),
    "ecp5-25k": Area(24_288, 24_288, 28, 56),
    "ecp5-45k": Area(43_848, 43_848, 72, 108),
    "ecp5-85k": Area(83_640, 83_640, 156, 208),
    "xc7a15t": Area(10_400, 20_800, 45, 50),
    "xc7a35t": Area(20_800, 41_600, 90, 100),
    "xc7a50t": Area(32_600, 65_200, 120, 150),
    "xc7a100t": Area(63_400, 126_800, 240, 270),
    "xc7a200t": Area(134_600, 269_200, 740, 730),
    "xc7k325t": Area(203_800, 407_600, 840, 890),
    "xc7z010": Area(17_600, 35_200, 80, 120),
    "xc7z020": Area(53_200, 106_400, 220, 280),
}
