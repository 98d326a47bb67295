"""What was built, as JSON, as text and as a page."""
