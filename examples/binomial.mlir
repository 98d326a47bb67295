// How far Revolve checkpointing advances, with %n steps left and %s checkpoints.
func.func @binomial(%n: i16, %s: i16) -> i16 {
  %r = enzyme.binomial_progress %n, %s : i16
  return %r : i16
}
