from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import Switch, flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.pixels import PerturbSettings


@flags_from(PerturbSettings)
def perturb(config: Path | None = None, /, *, out: Path, overwrite: Switch = False, **values: Any) -> None:
    """Attack every pixel a little, with FGSM and PGD, and plot accuracy against the size of the change.

    Args:
        config: A TOML file of settings. Flags override it.
        out: The run folder to fill.
        overwrite: Replace the run in that folder.
    """
    with Terminal() as terminal:
        jobs.perturb(config, out=out, overwrite=overwrite, listener=terminal, **values)
