-- All that the scores are computed from, read in one pass. The row groups of `bulk` rows are not even opened.
SET preserve_insertion_order = false;  -- keeping it doubles the time over many small files
CREATE TABLE _facts AS
SELECT * EXCLUDE (format, bulk, content, digest) REPLACE (
    CASE WHEN kind NOT IN ('message.sent', 'subject.finished') THEN text END AS text
)
FROM _stored
WHERE bulk = false AND kind <> 'file.listed' AND kind <> 'file.changed';
RESET preserve_insertion_order;
