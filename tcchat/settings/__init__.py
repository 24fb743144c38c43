"""One definition of the settings, feeding the flags, CHAT_* variables, /config and the docs."""

from tcchat.settings.definition import SETTINGS, Setting, Settings
from tcchat.settings.loading import SettingError, load

__all__ = ["SETTINGS", "Setting", "SettingError", "Settings", "load"]
