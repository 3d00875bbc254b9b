"""docs/alerts.md, held to the code."""

import re
from dataclasses import fields
from typing import get_args

from notify.examples import mismatch

from tieout.config.project import STARTER
from tieout.notify.channels.message import EventType
from tieout.notify.settings import AlertSettings, ChannelSettings, read_settings
from tieout.notify.template_context import RunContext

MANUAL = (STARTER / "docs" / "alerts.md").read_text("utf-8")


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)


def test_every_setting_event_and_template_value_is_described():
    names = [*AlertSettings.model_fields, *ChannelSettings.model_fields, *get_args(EventType)]
    names += [field.name for field in fields(RunContext)]
    assert [name for name in names if not re.search(rf"[`.{{\n]{name}[`:]", MANUAL)] == []


def test_the_examples_are_valid_settings(site):
    for text in examples("yaml"):
        site.settings(text)
        assert read_settings(site.project).channels


def test_the_webhook_sends_the_fields_that_are_shown(site, hook):
    site.end(mismatch())
    assert set(re.findall(r'"(\w+)":', examples("json")[0])) == {*hook.received[0], "label", "url"}
