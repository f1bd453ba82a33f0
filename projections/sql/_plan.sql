-- One row per planned task.
CREATE TABLE _plan AS
SELECT
    run_id, task, task_hash, workspace_hash, rules_hash, text AS prompt, ts, seq, payload,
    unnest(from_json(payload, '{
        "origin": "VARCHAR", "treatments": ["VARCHAR"], "count": "INTEGER", "profile": "VARCHAR",
        "max_turns": "INTEGER", "should_trigger": "BOOLEAN", "image": "VARCHAR",
        "checks": [{"id": "VARCHAR", "judged": "BOOLEAN", "needs_skill": "BOOLEAN"}]
    }'))
FROM _facts
WHERE kind = 'task.planned';
