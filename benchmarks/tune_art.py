"""A search of ART's settings, one at a time from the tuned ones, on a target that no final figure uses."""

import functools

import contenders
from against_art import MODEL, TUNED, Race
from harness import Results, parser

TARGET = 859
CHANGES = [
    {},
    {"learning_rate": 0.01},
    {"learning_rate": 0.1},
    {"batch_size": 2},
    {"batch_size": 8},
    {"patch_shape": (3, 48, 48)},
    {"patch_shape": (3, 80, 80)},
    {"patch_shape": (3, 128, 128)},
]


def main() -> None:
    arguments = parser(__doc__, "tune_art")
    arguments.add_argument("--seconds", type=float, default=60)
    options = arguments.parse_args()
    results, race = Results(options.out), Race(options.photos, options.test_photos)
    for change in CHANGES:
        art = functools.partial(contenders.art, clear_gradient=True, **TUNED | change)
        ((_, success),) = results.get(f"{MODEL} {change}", race.rival, art, TARGET, [options.seconds])
        print(f"{change or 'As tuned'}: {success:.3f}")


if __name__ == "__main__":
    main()
