{% import "templates/fragments.yaml" as the %}
{% macro json(schema) %}{application/json: {schema: {$ref: "#/components/schemas/{{ schema }}"}}}{% endmacro %}
read_heads:
  operationId: readHeads
  summary: Where many rooms stand, for a client that shows unread counts.
  description: Listed rooms come last written first. A search may give an empty page that has a next.
  responses:
    "200": {description: The rooms., content: {{ json("Heads") }}}

read_activity:
  operationId: readActivity
  summary: Who is waiting, what is pending, who holds what, and what was given up.
  description: >-
    It covers the listed rooms in your scope, and gives no ticket. It leaves out p- inboxes, and
    gives only counts and waiters for another token's.
  responses:
    "200": {description: What is going on now., content: {{ json("Activity") }}}

read_previews:
  operationId: readPreviews
  summary: The start of several messages' bodies.
  responses:
    "200": {description: Those that are stored and have a body., content: {{ json("Previews") }}}

read_receipt:
  operationId: readReceipt
  summary: Whether a message that was sent with an id has been stored. It writes nothing.
  responses:
    "200": {description: "Its seq, if it has one.", content: {{ json("Receipt") }}}
