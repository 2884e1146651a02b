"""The forecast job's report and terminal view."""
