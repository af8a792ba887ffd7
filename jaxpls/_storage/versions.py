"""The format version, and the steps that bring an older file up to it."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .encoding import Json

Migration: TypeAlias = Callable[[Json, dict[str, np.ndarray]], None]
"""Edits a file's content and arrays in place, from one version to the next."""

MIGRATIONS: list[Migration] = []
"""The first takes version 1 to 2, and so on. Adding one raises the version. None is removed."""


def current_version() -> int:
    return 1 + len(MIGRATIONS)


def migrate(version: int, content: Json, arrays: dict[str, np.ndarray]) -> None:
    for migration in MIGRATIONS[version - 1 :]:
        migration(content, arrays)
