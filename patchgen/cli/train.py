from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import Switch, flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.run import TrainSettings


@flags_from(TrainSettings)
def train(
    config: Path | None = None, /, *, out: Path, resume: Switch = False, overwrite: Switch = False, **values: Any
) -> None:
    """Train a patch, score it on unseen scenes, and write its sheet and report.

    Args:
        config: A TOML file of settings. Flags override it.
        out: The run folder to fill.
        resume: Continue the training in that folder.
        overwrite: Replace the run in that folder.
    """
    with Terminal() as terminal:
        jobs.train(config, out=out, resume=resume, overwrite=overwrite, listener=terminal, **values)
