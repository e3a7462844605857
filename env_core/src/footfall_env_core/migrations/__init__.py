"""Brings what earlier releases stored up to date, as it is read.

| module | upgrades | called by |
| --- | --- | --- |
| `runs` | a run's settings, manifest, summary and checkpoints | the readers in `footfall_rl.runs` |
| `tasks` | a run's task, and the rules under which its file runs | the same |
| `first_release` | runs of version 1, which stored neither task nor robot | the same |
| `env_states` | an env's `state_dict`, in a checkpoint or not | `ArrayEnv` |

To add a migration, extend the function that upgrades that file, and add a sample to tests/stored.
Each takes what any release wrote, and returns what today's would have. A writer elsewhere knows
only its own format's number. These are in this package since an env needs them without
`footfall_rl`.
"""
