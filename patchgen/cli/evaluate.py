from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import Switch, flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.run import EvaluateSettings


@flags_from(EvaluateSettings)
def evaluate(source: Path, /, *, out: Path | None = None, overwrite: Switch = False, **values: Any) -> None:
    """Score a run's patch, or anyone's, in simulation. A run's own settings are the defaults.

    Args:
        source: A run folder or a patch picture.
        out: A new run folder for the result. Without it, a run gains the result beside its earlier ones.
        overwrite: Replace the run in that folder.
    """
    with Terminal() as terminal:
        terminal.say(str(jobs.evaluate(source, out=out, overwrite=overwrite, listener=terminal, **values)))
