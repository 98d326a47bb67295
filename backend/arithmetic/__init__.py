"""The hardware of each scalar op."""
