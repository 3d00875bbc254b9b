-- A check passes when every value that it returns is true, or not zero.
SELECT count(*) = 0 AS none_in_the_future
FROM {{ table }} staged
WHERE ordered_at > CURRENT_TIMESTAMP
