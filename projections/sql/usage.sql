-- The ledger of new spend: one row per turn of any role and attempt. A re-scored run's inherited turns cost it nothing.
CREATE VIEW usage AS
SELECT * EXCLUDE (inherited, seq) FROM _turns WHERE NOT inherited;
