from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import Switch, flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.audit import AuditSettings


@flags_from(AuditSettings)
def audit(
    config: Path | None = None, /, *, out: Path, resume: Switch = False, overwrite: Switch = False, **values: Any
) -> None:
    """Find how small a patch fools your model, from where, for which classes, and whether it transfers.

    Args:
        config: A TOML file of settings. Flags override it.
        out: The run folder to fill.
        resume: Continue the audit in that folder.
        overwrite: Replace the run in that folder.
    """
    with Terminal() as terminal:
        jobs.audit(config, out=out, resume=resume, overwrite=overwrite, listener=terminal, **values)
