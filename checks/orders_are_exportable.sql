-- On files, a check runs in DuckDB, on a copy of the staged rows.
SELECT count(*) = count(amount) AS all_have_an_amount,
       count(*) = count(customer) AS all_have_a_customer
FROM {{ table }} staged
