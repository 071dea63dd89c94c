"""The `patchgen` command. Jobs are imported only when they run, so `--help` needs no torch."""

import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version

from cyclopts import App, CycloptsError

from patchgen.cli import audit, calibrate, camera, evaluate, harden, perturb, report, sheet, train
from patchgen.cli.terminal import show
from patchgen.errors import InputError

WRONG_INPUT = 2
INTERRUPTED = 130

app = App(
    name="patchgen",
    help="Find out whether a printed sticker can fool a camera model that you own or have permission to test.",
    version=lambda: version("patchgen"),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS: list[Callable[..., int | None]] = [
    train.train,
    evaluate.evaluate,
    sheet.sheet,
    calibrate.calibrate,
    camera.camera,
    audit.audit,
    perturb.perturb,
    harden.harden,
    report.report,
]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:
        return WRONG_INPUT
    except InputError as error:
        show(f"Error: {error}", stderr=True)
        return WRONG_INPUT
    except KeyboardInterrupt:
        show("Interrupted.", stderr=True)
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
