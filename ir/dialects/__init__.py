"""The ops and the syntax that xDSL lacks."""
