"""Everything that does the work of a run and appends facts to its log."""
