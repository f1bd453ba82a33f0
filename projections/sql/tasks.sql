-- One row per planned task, with its verdict. Every trial with the Skill must pass, unless a minimum replaces that rule.
CREATE TABLE tasks AS
WITH counted AS (
    SELECT
        run_id, task,
        bool_or(errors + missing > 0) AS has_gaps,
        bool_or(failed > 0 AND treatment = 'DYNAMIC_SKILL') AS has_failures
    FROM _cells
    GROUP BY ALL
), own_gates AS (
    SELECT
        run_id, task,
        bool_or(status = 'incomplete') AS has_open_gate,
        bool_or(status = 'failed') AS has_failed_gate,
        bool_or(min IS NOT NULL AND metric[:5] IN ('pass@', 'pass^')) AS has_minimum
    FROM gates
    GROUP BY ALL
), trigger_gates AS (
    SELECT
        run_id,
        bool_or(metric = 'trigger_recall') AS has_recall_minimum,
        bool_or(metric = 'trigger_precision') AS has_precision_minimum
    FROM gates
    WHERE min IS NOT NULL
    GROUP BY ALL
)
SELECT
    run_id, task, prompt, origin, profile, treatments, count AS repeats, should_trigger,
    list_contains([c.judged FOR c IN checks], true) AS judged,
    CASE should_trigger WHEN true THEN has_recall_minimum WHEN false THEN has_precision_minimum ELSE has_minimum END
        IS true AS tolerates_failures,
    CASE
        WHEN has_gaps OR has_open_gate THEN 'incomplete'
        WHEN has_failed_gate OR has_failures AND NOT tolerates_failures THEN 'failed'
        ELSE 'passed'
    END AS verdict,
    image, task_hash, workspace_hash, rules_hash, seq
FROM _plan
LEFT JOIN counted USING (run_id, task)
LEFT JOIN own_gates USING (run_id, task)
LEFT JOIN trigger_gates USING (run_id);
