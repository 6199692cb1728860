"""Statistics, tables, figures and the HTML page, all derived from run directories."""
