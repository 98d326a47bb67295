"""IR to dataflow graphs and the control between them."""
