-- One row per quality gate. The slack lets 2/3 meet a minimum of 2/3, however each was rounded.
CREATE TABLE gates AS
WITH planned AS (
    SELECT run_id, task, name AS metric, (payload ->> 'min')::DOUBLE AS min, (payload ->> 'max')::DOUBLE AS max, seq
    FROM _facts
    WHERE kind = 'gate.planned'
), unjudged AS (
    -- Where the Judge failed, its mean is of only some trials, which is not enough to hold a gate.
    SELECT DISTINCT run_id, task, 'judge.' || name AS metric, true AS is_partial
    FROM _graded
    WHERE kind = 'criterion.judged' AND status = 'failed' AND scored AND treatment = 'DYNAMIC_SKILL'
)
SELECT
    planned.run_id, planned.task, planned.metric, min, max, CASE WHEN is_partial IS NULL THEN measured.value END AS value,
    CASE
        WHEN measured.value IS NULL OR is_partial THEN 'incomplete'
        WHEN measured.value < min - 1e-10 * abs(min) OR measured.value > max + 1e-10 * abs(max) THEN 'failed'
        ELSE 'passed'
    END AS status,
    seq
FROM planned
LEFT JOIN unjudged USING (run_id, task, metric)
LEFT JOIN (FROM _metrics WHERE treatment = 'DYNAMIC_SKILL') AS measured
    ON planned.run_id = measured.run_id
    AND planned.metric = measured.metric
    AND planned.task IS NOT DISTINCT FROM measured.task;
