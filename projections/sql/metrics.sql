-- One row per task, treatment and metric. Rates and lift have a 95% interval, from `low` to `high`.
CREATE VIEW metrics AS FROM _metrics WHERE task IS NOT NULL ORDER BY run_id, task, treatment DESC, metric;
