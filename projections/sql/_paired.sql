-- One row per task of either of two runs, with the Skill. Only tasks with the same three hashes are `pooled`.
-- `counts` has the rows that _difference takes: for the task, for the suite, and for each check that changed.
CREATE MACRO _paired(old_run, new_run) AS TABLE
WITH sides AS (
    SELECT _cells.* EXCLUDE (checks), task_hash, workspace_hash, rules_hash
    FROM _cells
    JOIN _plan USING (run_id, task)
    WHERE treatment = 'DYNAMIC_SKILL'
), check_rates AS (
    SELECT run_id, task, metric[7:] AS check_id, value
    FROM _metrics
    WHERE treatment = 'DYNAMIC_SKILL' AND starts_with(metric, 'check.')
), changed_checks AS (
    SELECT task, list({check_id: check_id, p0: earlier.value, p1: later.value}) AS changed
    FROM (FROM check_rates WHERE run_id = old_run) AS earlier
    JOIN (FROM check_rates WHERE run_id = new_run) AS later USING (task, check_id)
    WHERE earlier.value <> later.value
    GROUP BY task
), joined AS (
    SELECT
        task, before, after, changed,
        list_filter([
            CASE WHEN before.task_hash <> after.task_hash THEN 'task' END,
            CASE WHEN before.workspace_hash <> after.workspace_hash THEN 'workspace' END,
            CASE WHEN before.rules_hash <> after.rules_hash THEN 'rules' END
        ], lambda name: name IS NOT NULL) AS differs
    FROM (FROM sides WHERE run_id = old_run) AS before
    FULL JOIN (FROM sides WHERE run_id = new_run) AS after USING (task)
    LEFT JOIN changed_checks USING (task)
)
SELECT
    task, before, after, differs,
    CASE
        WHEN before.n IS NULL THEN 'added'
        WHEN after.n IS NULL THEN 'removed'
        WHEN len(differs) > 0 THEN 'different'
        WHEN before.n = 0 OR after.n = 0 THEN 'unscored'
        WHEN after.passed * before.n < before.passed * after.n THEN 'regressed'
        WHEN after.passed * before.n > before.passed * after.n THEN 'improved'
        ELSE 'unchanged'
    END AS status,
    status IN ('regressed', 'improved', 'unchanged') AS pooled,
    list_concat(
        [
            {key: {task: name, check_id: NULL::VARCHAR}, c1: after.passed, n1: after.n, c0: before.passed, n0: before.n}
            FOR name IN [task, NULL] IF name IS NOT NULL OR after.should_trigger IS NULL
        ],
        [
            {
                key: {task: task, check_id: c.check_id},
                c1: round(c.p1 * after.n)::BIGINT, n1: after.n, c0: round(c.p0 * before.n)::BIGINT, n0: before.n
            }
            FOR c IN changed
        ]
    ) AS counts
FROM joined;
