"""What drives a design's ports, in any simulator."""
