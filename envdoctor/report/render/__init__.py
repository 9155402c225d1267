"""A report as text, as Markdown, or as the few lines that a task of a job prints."""
