"""A sandbox client for the OpenAI Agents SDK whose commands and files go through shellvet."""

from ._client import ShellvetClient
from ._session import ShellvetSession, ShellvetSessionState

__all__ = ["ShellvetClient", "ShellvetSession", "ShellvetSessionState"]
