class: stale
description: The table has stopped moving, or moves without new data. Find where it is stuck, from the end backwards.
steps:
  - id: deliveries
    action: deliver
    why: The release may be there, and only its delivery stuck.
  - id: machinery
    task: Check the daemon with `tidegate doctor`, and look for a forgotten hold or quarantine in `tidegate status`.
    until: corrected
  - id: source
    task: See with `tidegate sla` which feed is oldest, and ask its owner when it will catch up.
    until: corrected
  - id: trace
    action: trace
  - id: decide
    task: Stop each delivery that would do harm on old data, with `tidegate incident contain {id} stop-delivery --copy NAME`.
    role: coordination
    until: corrected
  - id: catch-up
    action: recover
  - id: resume
    action: resume
  - id: agree
    task: Have each owner check that they see current data, and type `tidegate incident sign-off {id} NAME --retried`.
    role: communication
    until: agreed
  - id: close
    action: close
