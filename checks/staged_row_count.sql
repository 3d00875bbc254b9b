-- Every transfer runs this: the database itself counts what is about to be published.
SELECT CASE WHEN count(*) BETWEEN {{ source.fewest_rows }} AND {{ source.most_rows }} THEN 1 ELSE 0 END AS same_count
FROM {{ table }} staged
