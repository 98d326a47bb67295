"""IR to dataflow graphs and the control between them."""

from .function import lower

__all__ = ["lower"]
