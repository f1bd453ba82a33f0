-- An aggregate of x, or NULL when any x is unknown.
CREATE MACRO _whole(x, aggregated) AS CASE WHEN count(x) = count(*) THEN aggregated END;
