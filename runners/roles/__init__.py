"""The three roles: subject, simulator and Judge."""
