from pathlib import Path
from typing import Any

from patchgen import jobs
from patchgen.cli.flags import flags_from
from patchgen.cli.terminal import Terminal
from patchgen.settings.camera import CameraSettings
from patchgen.settings.run import Subject


@flags_from(CameraSettings, Subject, leave_out={"target", "untargeted"})
def camera(run: Path, /, *, source: str = "0", **values: Any) -> None:
    """Show the print to a camera, see what the model thinks, and add the measured success to the run.

    Args:
        run: A run folder. Its models are the default; repeat --model to see several verdicts side by side.
        source: A camera's index, a video file, a folder of photos or a stream's URL.
    """
    with Terminal() as terminal:
        jobs.camera(run, source=source, listener=terminal, **values)
