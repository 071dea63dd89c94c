"""From a patch to paper: sheets, test cards, files for print shops, and the calibration chart."""

from printables.chart import write_chart
from printables.sheet import write_cards, write_sheet, write_shop_files

__all__ = ["write_cards", "write_chart", "write_sheet", "write_shop_files"]
