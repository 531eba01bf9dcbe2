"""The command line: Hydra composes the settings, a job runs, and tracking records it."""
