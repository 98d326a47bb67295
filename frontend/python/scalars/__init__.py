"""Single numbers of any type, as Python and NumPy compute with them."""
