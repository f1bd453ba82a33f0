-- What the grading that counts found in each trial.
CREATE TABLE _graded AS
SELECT
    run_id, task, treatment, rep, attempt, kind, name, status, value, text, seq,
    outcome IN ('passed', 'failed') AS scored,
    subject_status = 'finished' AS finished,
    unnest(from_json(payload, '{
        "expected": "VARCHAR", "found": "VARCHAR", "judged": "BOOLEAN", "needs_skill": "BOOLEAN", "parent": "VARCHAR"
    }'))
FROM _facts
JOIN trials USING (run_id, task, treatment, rep, attempt, grading)
WHERE kind IN ('check.finished', 'condition.observed', 'metric.reported', 'criterion.judged');
