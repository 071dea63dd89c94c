"""Defences: a model in, a model out. Each is a `patchgen.models.defence.Defence`."""
