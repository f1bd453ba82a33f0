-- One row per task scored both with and without the Skill, and one per run (`task` is NULL) for their mean.
CREATE TABLE lift AS
WITH pairs AS (
    SELECT
        unnest([{run_id: run_id, task: task}, {run_id: run_id, task: NULL}]) AS key,
        skill.fair_passed AS c1, skill.fair_n AS n1, baseline.fair_passed AS c0, baseline.fair_n AS n0
    FROM _cells AS skill
    JOIN _cells AS baseline USING (run_id, task)
    WHERE skill.treatment = 'DYNAMIC_SKILL' AND baseline.treatment = 'CONTROL' AND n1 > 0 AND n0 > 0
)
SELECT
    key.run_id, key.task, tasks, rate1 AS with_skill, rate0 AS without_skill, difference AS lift, low, high, finding,
    detectable, repeats_needed
FROM _difference(pairs);
