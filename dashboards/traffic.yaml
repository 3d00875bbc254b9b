# Each query is DuckDB's SQL over the published table, which it calls `published`.
# Its first column runs along the bottom, and each of the others is a line.
title: Jakarta traffic
charts:
  - title: Congestion by time of day
    note: percent, over the last seven days
    query: |
      SELECT left(time::TEXT, 2) || ':00',
             avg(congestion) FILTER (isodow(date) <= 5) AS Weekdays, avg(congestion) FILTER (isodow(date) > 5) AS Weekend
      FROM published WHERE date > (SELECT max(date) FROM published) - 7 GROUP BY 1 ORDER BY 1
  - title: Daily average
    note: percent, over the last 90 days
    query: |
      SELECT date, avg(congestion) AS Live, avg(usual_congestion) AS Usual
      FROM published WHERE date > (SELECT max(date) FROM published) - 90 GROUP BY 1 ORDER BY 1
  - title: The latest day by hour
    note: percent
    query: |
      SELECT date + time, congestion AS Live, usual_congestion AS Usual
      FROM published WHERE date = (SELECT max(date) FROM published) ORDER BY 1
