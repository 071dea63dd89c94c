"""The job behind `patchgen audit`, and a file for each of its studies."""
