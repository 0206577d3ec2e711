class: exposure
description: Data is where it should not be. A label is not enough, so take it away first and ask afterwards.
steps:
  - id: withdraw
    action: withdraw
    why: It leaves the warehouse and every managed copy. Snapshots of them were pinned when the incident was opened.
  - id: trace
    action: trace
  - id: privacy
    task: Tell whoever answers for data protection now. Their deadlines run from the moment that it became known.
    role: coordination
  - id: recall
    task: >-
      Have each unmanaged copy deleted or emptied, and record whatever has left the company with
      `tidegate incident irreversible {id}`.
    role: communication
  - id: remove
    task: Take the values out of the model or the feed, classify their column, and record it with `tidegate incident cause {id}`.
    until: restated
  - id: restate
    action: restate
  - id: publish
    action: publish
    approve: Look at the candidate's rows, and check that the values are gone.
  - id: resume
    action: resume
  - id: agree
    task: Have each owner confirm that nothing of it is left, and type `tidegate incident sign-off {id} NAME --retried`.
    role: communication
    until: agreed
  - id: close
    action: close
