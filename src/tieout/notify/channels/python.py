"""A user's own class, from a file in notifiers/."""

import sys
from importlib.util import module_from_spec, spec_from_file_location

from tieout.config.project import Project
from tieout.notify.channels.contract import ChannelBrokenError
from tieout.notify.channels.setup import Setup
from tieout.notify.message import Message
from tieout.notify.settings import SECRETS


class UsersClass:
    def __init__(self, setup: Setup) -> None:
        stem, _, name = (setup.settings.class_name or "").rpartition(".")
        path = Project(setup.root).file(f"notifiers/{stem.removeprefix('notifiers.')}.py")
        spec = spec_from_file_location(f"tieout_notifier_{setup.name}", path)
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        if not hasattr(module, name):
            raise ChannelBrokenError(f"{path} has no class {name}")
        secrets = {key: value for key in SECRETS if (value := setup.get(key))}
        given = {"connection": setup.connection} if setup.connection else secrets
        self._theirs = getattr(module, name)(**setup.settings.options, **given)

    def send(self, message: Message, thread: str | None) -> str | None:
        answer = self._theirs.send(message, thread)
        return answer if isinstance(answer, str) else None
