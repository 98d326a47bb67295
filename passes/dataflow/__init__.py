"""Finding tasks that can run at once, and the channels between them."""
