"""The simulators, and the choice among them."""
