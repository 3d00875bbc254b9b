# Where alerts go. `tieout notify test` sends a sample to each channel.
# Secrets never go in this file: set them in the environment, or give a channel an Airflow `connection`.

channels:
  console: {type: console}
  # An optional channel is off until its variables are set.
  slack: {type: slack, optional: true}        # TIEOUT_SLACK_WEBHOOK_URL, or TIEOUT_SLACK_TOKEN and TIEOUT_SLACK_TO
  telegram: {type: telegram, optional: true}  # TIEOUT_TELEGRAM_TOKEN and TIEOUT_TELEGRAM_TO
  email: {type: email, optional: true}        # TIEOUT_EMAIL_HOST, _USER, _PASSWORD, _SENDER and _TO
  teams: {type: teams, optional: true}        # TIEOUT_TEAMS_WEBHOOK_URL
  webhook: {type: webhook, optional: true}    # TIEOUT_WEBHOOK_WEBHOOK_URL

# Every route that fits is followed. Narrow one with `pipelines`, `tags` or `owners`.
routes:
  - events: [failure, recovery, warning, late, slow, digest]
    to: [console, slack, telegram, email, teams, webhook]

  # Other successes wait for the nightly digest.
  - events: [success]
    pipelines: [orders]
    to: [console, slack, telegram, email, teams, webhook]

remind_every: 1d
