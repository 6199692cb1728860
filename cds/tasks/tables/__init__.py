"""Read rows from tabular files and datasets. Cell values keep their original formatting."""
