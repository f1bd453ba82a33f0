"""Each peer's side of the work. The files in `programs` run in a peer's own environment."""
