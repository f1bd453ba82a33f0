-- All that the scores are computed from, read in one pass and without transcript text.
-- DuckDB applies `<>` inside its Parquet reader, which lets it skip text; a NOT IN list is applied only afterwards.
SET preserve_insertion_order = false;  -- keeping it doubles the time over many small files
CREATE TABLE _facts AS
SELECT * EXCLUDE (format, content, digest) REPLACE (
    CASE WHEN kind NOT IN ('message.sent', 'subject.finished') THEN text END AS text
)
FROM _stored
WHERE kind <> 'line.printed' AND kind <> 'tool.called' AND kind <> 'tool.finished'
    AND kind <> 'content.stored' AND kind <> 'file.listed' AND kind <> 'file.changed'
    AND (kind <> 'message.sent' OR name = 'user');
RESET preserve_insertion_order;
