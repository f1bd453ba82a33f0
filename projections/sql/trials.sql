-- One row per trial that started. A later attempt supersedes an earlier one, which stays in `attempts`.
CREATE TABLE trials AS
FROM attempts
QUALIFY attempt = max(attempt) OVER (PARTITION BY run_id, task, treatment, rep)
ORDER BY run_id, task, treatment DESC, rep;
