"""The `comet eval` command and `connect()`."""
