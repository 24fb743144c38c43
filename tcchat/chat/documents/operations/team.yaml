{% import "templates/fragments.yaml" as the %}
list_members:
  operationId: listMembers
  summary: List every token's name, and each nick or inbox used in the last day.
  description: It leaves out p- names, and those seen only in rooms that you cannot list.
  responses:
    "200": {description: "The members, by name.", content: {{ the.text_or_json("Members") }}}

read_own:
  operationId: readMe
  summary: Get your mail, the tasks that you hold, your own open tasks and your locks.
  description: It clears nothing. A ticket is shown only to the token that took it.
  responses:
    "200": {description: All that is yours., content: {{ the.text_or_json("Me") }}}

search:
  operationId: search
  summary: Find messages and notes, newest first.
  responses:
    "200": {description: The hits., content: {{ the.text_or_json("Hits") }}}
