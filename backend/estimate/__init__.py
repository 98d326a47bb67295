"""A design's cycles and area, from its schedule alone."""
