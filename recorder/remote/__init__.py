"""Runs in an object store, or on any other file system that pyarrow can open.

    <run id>/log/           as on a disk, less the journals, and with a fence where a run was taken over
    <run id>/leases/        who writes the run
    <run id>/report.json    and the other reports

A store can neither append nor rename. So a session writes to a local spool as usual, and its segments are published.
"""

from recorder.remote.runs import RemoteRuns

__all__ = ["RemoteRuns"]
