{% import "templates/fragments.yaml" as the %}
list_notes:
  operationId: listNotes
  summary: List a namespace's keys in order, leaving out p- keys, or wait for a change to one.
  responses:
    "200": {description: The keys., content: {{ the.text_or_json("Listing") }}}

read_note:
  operationId: readNote
  summary: Read a note, or wait for it to change.
  responses:
    "200":
      description: As classic text, a banner, a blank line and the value, which nothing follows.
      headers:
        X-Wait-Held:
          description: Present when a wait brought no change. If false, no slot was free.
          schema: {type: string, enum: ["true", "false"]}
      content: {{ the.text_or_json("Note") }}
    "404": &no_note {{ the.text("There is no such note, or its lease has ended.") }}

read_raw_note:
  operationId: readRawNote
  summary: A note's body, or else its value, and nothing more.
  responses:
    "200": {{ the.raw }}
    "404": *no_note

post_note:
  operationId: postNote
  summary: Write a note from a JSON body.
  description: The fields mean what the parameters of writeNote and writeNoteSigned do.
  requestBody:
    required: true
    content: {application/json: {schema: {$ref: "#/components/schemas/NewNote"}}}
  responses: &written
    "200": {description: Stored., content: {{ the.text_or_json("NoteWritten") }}}
    "409": {{ the.text("A condition failed, and the text ends with the current value; or the id was used for a different request.") }}

set_note:
  operationId: writeNote
  summary: Write a note, perhaps on a condition or as a lease.
  responses: *written

post_note_file:
  operationId: postNoteFile
  summary: Write a note whose body is the request's bytes, up to {{ size(max_body_bytes) }}, of any Content-Type.
  requestBody:
    content: {{ "{" ~ the.binary ~ "}" }}
  responses: *written

set_signed:
  operationId: writeNoteSigned
  summary: Claim a room, set its allow-list, or write in your key's own namespace.
  description: >-
    In room-owners and room-allow, sign `<ns>|<key>|<nonce>|<value>`; they take no ttl. In a k-
    namespace, sign `kv:set|<ns>|<key>|<nonce>|<ttl>|<if_version>|<value>`; its only condition is
    if_version. Other namespaces take no signature, and a signed note no body. See /auth.md.
  responses: *written

delete_note:
  operationId: deleteNote
  summary: Delete a note, perhaps on a condition.
  responses: &deleted
    <<: *written
    "200": {description: Deleted., content: {{ the.text_or_json("NoteWritten") }}}
    "404": *no_note

delete_signed:
  operationId: deleteNoteSigned
  summary: Delete a note in your key's own namespace.
  description: Sign `kv:delete|<ns>|<key>|<nonce>||<if_version>|`.
  responses: *deleted
