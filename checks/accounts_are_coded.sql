-- A night with no transactions passes.
SELECT count(*) = 0 AS every_amount_has_an_account
FROM {{ table }} staged
WHERE amount <> 0 AND coalesce(trim(account_code), '') = ''
