description: Jakarta's hourly traffic, from TomTom's feed to a daily CSV file, and on to a table.
source:
  connection: tomtom_api
  table: /traffic-index/api/live-traffic.json?city=IDN_jakarta_new
  http: {records: data}
transform:
  sql: |
    SELECT moment::DATE AS date, moment::TIME AS time, dayname(moment) AS day_name,
           trafficIndexLive AS congestion, trafficIndexHistoric AS usual_congestion,
           jamsDelay AS jams_delay, jamsLength AS jams_length, jamsCount AS jams_count
    FROM (SELECT *, to_timestamp(updateTime // 1000) AT TIME ZONE 'Asia/Jakarta' AS moment FROM source)
window: date
key: [date, time]
target: {connection: tomtom_files, table: "Tomtom_{{ day }}.csv", purge_after: 30d}
limits: {never_shrink: true}  # the feed keeps seven days, and a day that is leaving it must not replace a whole one
checks: [{name: has_24_hours, blocking: false}]
then:
  target: {connection: postgres_default, table: tomtom}
  expectations: [tomtom]
dashboard: traffic
schedule: "0 2 * * *"
timezone: Asia/Jakarta
start_date: 2027-01-01
catchup: true
