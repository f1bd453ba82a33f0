-- One row per event. `_stored` is the union of the runs' Parquet segments and journals.
CREATE VIEW events AS FROM _stored;
