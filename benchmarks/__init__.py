"""Times the installed command beside its peers. See docs/benchmarks.md."""
