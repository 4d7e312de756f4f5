"""Support for all the other folders.

- Work: `resources.py` holds what a job may use, within the limits of `machine.py` and `memory.py`.
  `workers.py` runs its tasks, `lender.py` gives each a table, and `progress.py` reports on them.
  `limits.py` says how much text is handled at once.
- The process: `interrupts.py` for Ctrl-C, `forks.py`, `allocation.py`, and `lazy.py` for imports.
- Files: `atomic_files.py` and `versioned_json.py`.
- Messages: `errors.py` and `escaping.py`.
- Numbers: `arrays.py` and `randomness.py`.
"""
