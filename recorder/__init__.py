"""The log: event types, hashes, redaction, journals, segments, seals and reading."""
