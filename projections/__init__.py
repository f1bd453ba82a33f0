"""Everything that is computed from a log: views, metrics, gates, reports and uploads."""
