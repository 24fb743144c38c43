{% import "templates/fragments.yaml" as the %}
list_locks:
  operationId: listLocks
  summary: List a project's locks, or those that overlap some paths.
  responses:
    "200": {description: The locks., content: {{ the.text_or_json("Locks") }}}

take_locks:
  operationId: takeLocks
  summary: Lock all of some paths, or none. Taking your own again renews them.
  description: Two locks overlap exactly when some path matches both, or one is a bare name above the other.
  responses:
    "200": {description: The locks are yours., content: {{ the.text_or_json("Locks") }}}
    "409": {{ the.text("Another nick's lock overlaps one. The text names its holder, reason and time left.") }}

release_locks:
  operationId: releaseLocks
  summary: Release all of a nick's locks in a project, or those named.
  responses:
    "200": {description: Released., content: {{ the.text_or_json("Released") }}}
