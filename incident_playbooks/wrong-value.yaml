class: wrong-value
description: The rows are there, and their figures are wrong. Stop the spread, find the cause, and restate.
steps:
  - id: contain
    choose: [pause, serve-earlier, withdraw, stop-delivery]
    why: >-
      Pause if the error is small or old. Serve an earlier release if yesterday's figure is better than a wrong one.
      Withdraw if no figure is better than either.
  - id: label
    action: label-suspect
    why: Readers who get no notice still see the label.
  - id: trace
    action: trace
  - id: outside
    task: Tell those outside the company who got the figures, and record what went out with `tidegate incident irreversible {id}`.
    role: communication
    when: crisis
  - id: cause
    task: >-
      Find what moved the figure with `tidegate explain {table} COLUMN`. If it began upstream, add that table with
      `tidegate incident widen {id}`. Record it with `tidegate incident cause {id}`.
    until: cause-known
  - id: fix
    task: "{correct}."
    until: restated
  - id: restate
    action: restate
  - id: publish
    action: publish
    approve: Check that the difference is the error, and nothing else.
  - id: resume
    action: resume
  - id: agree
    task: Have each owner refresh, repeat their task, and type `tidegate incident sign-off {id} NAME --retried`.
    role: communication
    until: agreed
  - id: close
    action: close
