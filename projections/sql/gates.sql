-- One row per quality gate. The slack lets 2/3 meet a minimum of 2/3, however each was rounded.
CREATE TABLE gates AS
WITH planned AS (
    SELECT run_id, task, name AS metric, (payload ->> 'min')::DOUBLE AS min, (payload ->> 'max')::DOUBLE AS max, seq
    FROM _facts
    WHERE kind = 'gate.planned'
)
SELECT
    planned.run_id, planned.task, planned.metric, min, max, value,
    CASE
        WHEN value IS NULL THEN 'incomplete'
        WHEN value < min - 1e-10 * abs(min) OR value > max + 1e-10 * abs(max) THEN 'failed'
        ELSE 'passed'
    END AS status,
    seq
FROM planned
LEFT JOIN (FROM _metrics WHERE treatment = 'DYNAMIC_SKILL') AS measured
    ON planned.run_id = measured.run_id
    AND planned.metric = measured.metric
    AND planned.task IS NOT DISTINCT FROM measured.task;
