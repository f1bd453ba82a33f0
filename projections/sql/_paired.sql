-- One row per task of either of two runs, with the Skill. Only tasks with the same three hashes are `pooled`.
-- `counts` has the rows that _difference takes: for the task, for the suite, and for each check that changed.
CREATE MACRO _paired(old_run, new_run) AS TABLE
WITH sides AS (
    SELECT _cells.* EXCLUDE (checks), task_hash, workspace_hash, rules_hash
    FROM _cells
    JOIN _plan USING (run_id, task)
    WHERE treatment = 'DYNAMIC_SKILL'
), changed_checks AS (
    SELECT
        task,
        list({
            key: {task: task, check_id: check_id},
            c1: later.passed, n1: later.decided, c0: earlier.passed, n0: earlier.decided
        }) AS changed
    FROM (FROM _check_counts WHERE run_id = old_run) AS earlier
    JOIN (FROM _check_counts WHERE run_id = new_run) AS later USING (task, treatment, check_id)
    WHERE treatment = 'DYNAMIC_SKILL' AND earlier.passed * later.decided <> later.passed * earlier.decided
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
        changed
    ) AS counts
FROM joined;
