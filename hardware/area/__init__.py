"""The area of scheduled logic and of memories, in a family."""
