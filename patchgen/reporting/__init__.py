"""The run folder and the views of it: JSON, HTML and plots."""
