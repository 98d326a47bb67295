"""IEEE 754 arithmetic as graphs of integers."""
