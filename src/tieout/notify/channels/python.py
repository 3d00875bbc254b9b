"""A user's own class, from a file in notifiers/."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

from tieout.config.project import Project
from tieout.notify.channels import ChannelBrokenError
from tieout.notify.channels.config import SECRETS, ChannelConfig
from tieout.notify.channels.message import Message


def send(config: ChannelConfig, message: Message, thread: str | None) -> str | None:
    stem, _, name = (config.settings.class_name or "").rpartition(".")
    path = Project(config.root).file(f"notifiers/{stem.removeprefix('notifiers.')}.py")
    spec = spec_from_file_location(f"tieout_notifier_{config.name}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise ChannelBrokenError(f"{path} has no class {name}")
    secrets = {key: value for key in SECRETS if (value := config.get(key))}
    given = {"connection": config.connection} if config.connection else secrets
    channel = getattr(module, name)(**config.settings.options, **given)
    answer = channel.send(message, thread)
    return answer if isinstance(answer, str) else None
