"""A file of `dashboards/`."""

from tieout.config.fields import Settings, Text


class Chart(Settings):
    title: Text
    note: str = ""
    query: Text


class Dashboard(Settings):
    title: Text
    charts: tuple[Chart, ...]
