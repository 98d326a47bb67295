"""Building, copying and editing IR, for the passes to share."""
