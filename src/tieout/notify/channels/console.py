"""Standard error, which under Airflow is the log of the task or of the DAG processor."""

import sys

from tieout.notify.channels.config import ChannelConfig
from tieout.notify.channels.message import Message


def send(config: ChannelConfig, message: Message, thread: str | None) -> None:
    lines = f"Alert ({message.event}): {message.text}".splitlines()
    print("".join(f"| {line}".rstrip() + "\n" for line in lines), end="", file=sys.stderr, flush=True)
