-- Each scored trial's `weighted_score`.
CREATE VIEW _weighted AS
SELECT run_id, task, treatment, rep, _total(score * weight) / _total(weight) AS score
FROM scores
GROUP BY run_id, task, treatment, rep;
