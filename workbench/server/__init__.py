"""The dashboard server, and the launcher of JupyterLab."""
