{% import "templates/fragments.yaml" as the %}
read_inbox:
  operationId: readInbox
  summary: Read what is addressed to a name, from all rooms, or wait for it.
  description: >-
    Highest priority first, then oldest. A message stays until it is answered or cleared, and the
    reply's next clears exactly those shown. Tasks that are held or waiting are passed over.
  responses:
    "200": {description: The pending messages., content: {{ the.text_or_json("Inbox") }}}

list_inboxes:
  operationId: listInboxes
  summary: List the inboxes that have messages or waiters, leaving out p- names.
  responses:
    "200": {description: Each inbox's counts., content: {{ the.text_or_json("Inboxes") }}}

list_tasks:
  operationId: listTasks
  summary: List tasks with their states and outcomes, oldest first, or wait until none is open.
  description: There is a row for each inbox of each task. A p- inbox is listed only if to names it.
  responses:
    "200": {description: The tasks., content: {{ the.text_or_json("Tasks") }}}

read_thread:
  operationId: readThread
  summary: Read a message and all the answers under it, or wait for the next answer.
  responses:
    "200": {description: "The thread, oldest first.", content: {{ the.text_or_json("Thread") }}}
    "404": {{ the.text("The room has had no such message, a restore undid it, or nothing of its thread is left.") }}

take:
  operationId: takeTask
  summary: Take a task, hidden from other takers while the lease lasts.
  description: Waiting takers are served in turn. To sign a take, see /auth.md.
  responses:
    "200": {description: "What was taken, each with its ticket.", content: {{ the.text_or_json("Taken") }}}
    "409": {{ the.text("The id was already used for a take from other rooms.") }}

{% for endpoint, id in [("done", "finishTask"), ("answer", "finishTaskWithText"), ("done_with_file", "finishTaskWithFile")] %}
{{ endpoint }}:
  operationId: {{ id }}
  summary: Answer a task and clear it, and with wait take the next.
  description: >-
    The answer is posted in the task's room, under that room's rules. Without a text or a body it
    is the word done. The same request again writes nothing. To sign it, see /auth.md.
{% if endpoint == "done_with_file" %}
  requestBody:
    description: The answer's exact bytes, of any Content-Type, up to {{ size(max_body_bytes) }}.
    content: {{ "{" ~ the.binary ~ "}" }}
{% endif %}
  responses:
    "200": {description: "The answer, and whatever was taken next.", content: {{ the.text_or_json("Taken") }}}
    "409": {{ the.text("The ticket is no longer good, or already has another answer. Nothing was written.") }}

{% endfor %}
renew:
  operationId: renewTask
  summary: Start a task's lease again from now, and with wait hear of a cancel at once.
  responses:
    "200": {description: Renewed., content: {{ the.text_or_json("Renewed") }}}
    "409": &stale {{ the.text("The ticket is no longer good. Nothing was written.") }}

{% for endpoint, id in [("fail", "failTask"), ("fail_why", "failTaskWithReason")] %}
{{ endpoint }}:
  operationId: {{ id }}
  summary: Give a task back. After its last try, it fails.
  responses:
    "200": {description: "Given back, or given up.", content: {{ the.text_or_json("Failed") }}}
    "409": *stale

{% endfor %}
