-- Runs on every table of the migration, so it names no column but the partition's.
SELECT count(*) = 0 AS all_in_the_business_day
FROM {{ table }} staged
WHERE pt <> '{{ day_nodash }}'
