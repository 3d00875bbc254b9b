-- A NULL salary is unknown, and passes.
SELECT count(*) = 0 AS none_at_or_below_zero
FROM {{ table }} staged
WHERE salary <= 0
