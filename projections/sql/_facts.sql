-- All that the scores are computed from, read in one pass and without transcript text.
CREATE TABLE _facts AS
SELECT * EXCLUDE (format, content, digest) REPLACE (
    CASE WHEN kind NOT IN ('message.sent', 'subject.finished') THEN text END AS text
)
FROM events
WHERE kind IN (
    'run.started', 'run.stopped', 'task.planned', 'gate.planned', 'noticed', 'attempt.started', 'message.sent',
    'skill.invoked', 'turn.ended', 'subject.finished', 'check.finished', 'condition.observed', 'metric.reported',
    'criterion.judged', 'attempt.ended'
) AND (kind <> 'message.sent' OR name = 'user');
