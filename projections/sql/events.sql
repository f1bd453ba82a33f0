-- One row per event. `_stored` is the union of the runs' Parquet segments and journals.
-- A tool's output is stored as a JSON string, as in the raw line before it, so that the two compress as one.
CREATE VIEW events AS
SELECT * REPLACE (CASE WHEN kind = 'tool.finished' THEN text ->> '$' ELSE text END AS text) FROM _stored;
