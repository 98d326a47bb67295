"""Facts about the IR that passes and the backend share."""
