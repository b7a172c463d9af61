"""The molecule model's set-up, shared by tools, tables and the report."""
