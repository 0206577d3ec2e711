class: missing-partition
description: A partition has not come. What is published is right, so nothing is paused; the work is to get the data.
steps:
  - id: look
    action: take-in
    why: It may have arrived since.
  - id: trace
    action: trace
  - id: warn
    task: Tell the readers above that totals over {range} are too low for now.
    role: communication
    until: corrected
  - id: ask
    task: >-
      See what it waits for with `tidegate status`, and ask that feed's owner to send it. If there rightly is none,
      record that with `tidegate skip`.
    until: corrected
  - id: load
    action: recover
  - id: agree
    task: Have each owner whose job ran without it run it again, and type `tidegate incident sign-off {id} NAME --retried`.
    role: communication
    until: agreed
  - id: close
    action: close
