"""The import path that validators know."""
