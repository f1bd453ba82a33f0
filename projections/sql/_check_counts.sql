-- One row per planned check and treatment. A subject that ran out of time is credited with no check. A check that
-- could not be decided counts neither way, nor does one on the Skill in a baseline.
CREATE VIEW _check_counts AS
WITH results AS (
    SELECT
        run_id, task, treatment, name AS id,
        count_if(status = 'passed') AS passes, count_if(status = 'error') AS undecided
    FROM _graded
    WHERE kind = 'check.finished' AND scored AND finished
    GROUP BY ALL
)
SELECT
    run_id, task, treatment, id AS check_id,
    coalesce(passes, 0)::BIGINT AS passed,
    if(treatment = 'DYNAMIC_SKILL' OR NOT needs_skill, n - coalesce(undecided, 0), 0)::BIGINT AS decided
FROM (SELECT run_id, task, treatment, n, unnest(checks, recursive := true) FROM _cells)
LEFT JOIN results USING (run_id, task, treatment, id);
