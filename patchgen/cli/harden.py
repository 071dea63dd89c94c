from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import Switch, flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.pixels import HardenSettings


@flags_from(HardenSettings, leave_out={"surrogate", "queries", "answers"})
def harden(config: Path | None = None, /, *, out: Path, overwrite: Switch = False, **values: Any) -> None:
    """Measure defences against the old attack, and against a new one that is trained through each.

    Args:
        config: A TOML file of settings. Flags override it.
        out: The run folder to fill.
        overwrite: Replace the run in that folder.
    """
    with Terminal() as terminal:
        jobs.harden(config, out=out, overwrite=overwrite, listener=terminal, **values)
