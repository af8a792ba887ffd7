"""Saved models: an .npz archive with a JSON header. docs/storage.md gives the format."""

from .files import load, save

__all__ = ["load", "save"]
