class: duplicate
description: Something is counted twice. It will go on happening, so pause at once, and restate only behind a new rule.
steps:
  - id: pause
    action: pause
    why: A source that has replayed once usually does so again.
  - id: label
    action: label-suspect
  - id: bad-batches
    action: quarantine
    when: feed
    why: A load that came twice has to leave the feed. Events that were replayed are for staging to remove.
  - id: trace
    action: trace
  - id: grain
    task: >-
      Look for a repeated load with `tidegate explain`. If there is none, count rows against distinct keys on both
      sides of each join above {table}. A key that is unique at the end proves nothing. Add the first table that
      repeats with `tidegate incident widen {id}`, and record it with `tidegate incident cause {id}`.
    until: cause-known
  - id: deduplicate
    task: Remove the repeats at that first table, and give it a critical uniqueness rule.
    until: restated
  - id: restate
    action: restate
  - id: publish
    action: publish
    approve: Totals should only fall, and by what was repeated.
  - id: resume
    action: resume
  - id: acted-twice
    task: Ask whether anything was paid, sent or bid twice, and record each with `tidegate incident irreversible {id}`.
    role: communication
  - id: agree
    task: Have each owner refresh, repeat their task, and type `tidegate incident sign-off {id} NAME --retried`.
    role: communication
    until: agreed
  - id: close
    action: close
