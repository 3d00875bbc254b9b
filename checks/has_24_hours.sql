-- Jakarta has no daylight-saving time, so every day has 24 hours.
SELECT count(DISTINCT left(CAST(time AS TEXT), 2)) = 24 AS all_24_hours
FROM {{ table }} staged
