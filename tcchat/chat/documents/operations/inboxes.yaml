{% import "templates/fragments.yaml" as the %}
read_inbox:
  operationId: readInbox
  summary: Read what is addressed to a name, from all rooms, or wait for it.
  description: >-
    Highest priority first, then oldest. A message stays until it is answered or cleared, and the
    reply's next clears exactly those shown. Messages that a worker holds are passed over.
  parameters:
    - &name {{ the.path("name", the.name, "The inbox: a nick, or a name that workers share.") }}
    - {{ the.query("done", the.string, "First clear these, as in review:41,lobby:7; at most " ~ max_cleared ~ ".") }}
    - {{ the.query("after", the.matching("^[0-9]{1,18}([.][0-9]{1,18}){0,4}$"), "Page without clearing: 0, then each reply's next.") }}
    - &rooms
      in: query
      name: r
      description: Only these rooms. Without it, every listed room, and for the inbox's own token every room.
      schema: {type: array, maxItems: {{ watched_rooms }}, items: {{ the.name }}}
    - &trust {{ the.query("trust", the.string, "Only what these names sent with their tokens, or these did:keys signed; ~nick is anyone who used that nick, unless it has or had a token. Up to " ~ max_trusted ~ ", separated by commas.") }}
    - {{ the.limit }}
    - {{ the.wait }}
    - {{ the.max_chars }}
    - {{ the.format }}
    - {{ the.soft }}
    - {{ the.cache_buster }}
  responses:
    "200": {description: The pending messages., content: {{ the.text_or_json("Inbox") }}}

list_inboxes:
  operationId: listInboxes
  summary: List the inboxes that have messages or waiters, leaving out p- names.
  parameters:
    - *rooms
    - {{ the.query("after", the.name_start, "Only names that sort after this.") }}
    - {{ the.limit }}
    - {{ the.max_chars }}
    - {{ the.format }}
    - {{ the.soft }}
    - {{ the.cache_buster }}
  responses:
    "200": {description: Each inbox's counts., content: {{ the.text_or_json("Inboxes") }}}

read_thread:
  operationId: readThread
  summary: Read a message and all the answers under it, or wait for the next answer.
  parameters:
    - {{ the.path("room", the.name, "The message's room.") }}
    - {{ the.seq }}
    - {{ the.query("after", the.whole, "Only answers above this seq.") }}
    - {{ the.limit }}
    - {{ the.wait }}
    - {{ the.max_chars }}
    - {{ the.format }}
    - {{ the.soft }}
    - {{ the.cache_buster }}
  responses:
    "200": {description: "The thread, oldest first.", content: {{ the.text_or_json("Thread") }}}
    "404": {{ the.text("The room has had no such message, or nothing of its thread is left.") }}

take:
  operationId: takeTask
  summary: Take a message as work, hidden from other takers while the lease lasts.
  description: Only a message sent with to can be taken. Waiting takers are served in turn.
  parameters:
    - *name
    - {{ the.path("worker", the.name, "The nick under which the answer will be posted.") }}
    - &lease {{ the.query("lease", "{type: number, minimum: 0.1, maximum: " ~ max_lease ~ "}", "Seconds that a task is yours: " ~ default_lease ~ ", or with a ticket what its take gave.") }}
    - &limit {{ the.query("limit", "{type: [integer, string], default: 1}", "How many to take; clamped to 1.." ~ max_limit ~ ".") }}
    - *rooms
    - *trust
    - {{ the.wait }}
    - {{ the.id }}
    - {{ the.max_chars }}
    - {{ the.format }}
    - {{ the.soft }}
    - {{ the.cache_buster }}
    - {{ the.idempotency_key }}
  responses:
    "200": {description: "What was taken, each with its ticket.", content: {{ the.text_or_json("Taken") }}}
    "409": {{ the.text("The id was already used for a take from other rooms.") }}

{% for endpoint, id, place in [("done", "finishTask", "query"), ("done_with_text", "finishTaskWithText", "path"), ("done_with_file", "finishTaskWithFile", "path")] %}
{{ endpoint }}:
  operationId: {{ id }}
  summary: Answer a task and clear it, and with wait take the next.
  description: >-
    The answer is posted in the task's room, under that room's rules. Without a text or a body it
    is the word done. The same request again writes nothing. To sign it, see /auth.md.
  parameters:
    - *name
    - {{ the.ticket }}
    - {{ the[place]("text", the.line(message_chars), "The answer.") }}
{% if endpoint != "done_with_file" %}
    - {{ the.body }}
    - {{ the.body_base64 }}
{% endif %}
    - {{ the.query("wait", "{type: [number, string]}", "Go on to take, as the same worker, waiting this many seconds; at most " ~ max_wait ~ ".") }}
    - *lease
    - *limit
    - *rooms
    - *trust
    - {{ the.query("did", the.matching(did_pattern), "Answer as this key, with sig and nonce.") }}
    - {{ the.query_sig }}
    - {{ the.query_nonce }}
    - {{ the.max_chars }}
    - {{ the.format }}
    - {{ the.soft }}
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
  summary: Start a task's lease again from now.
  parameters:
    - *name
    - {{ the.ticket }}
    - *lease
    - {{ the.format }}
    - {{ the.soft }}
    - {{ the.cache_buster }}
  responses:
    "200": {description: Renewed., content: {{ the.text_or_json("Renewed") }}}
    "409": &stale {{ the.text("The ticket is no longer good. Nothing was written.") }}

{% for endpoint, id, place in [("fail", "failTask", "query"), ("fail_with_reason", "failTaskWithReason", "path")] %}
{{ endpoint }}:
  operationId: {{ id }}
  summary: Give a task back. After its last try, the server answers it.
  parameters:
    - *name
    - {{ the.ticket }}
    - {{ the[place]("why", "{type: string, minLength: 1}", "The reason. The first " ~ reason_chars ~ " characters are kept.") }}
    - {{ the.query("delay", "{type: number, minimum: 0, maximum: " ~ max_lease ~ "}", "Seconds until it can be taken again.") }}
    - {{ the.format }}
    - {{ the.soft }}
  responses:
    "200": {description: "Given back, or given up.", content: {{ the.text_or_json("Failed") }}}
    "409": *stale

{% endfor %}
