{% import "templates/fragments.yaml" as the %}
read_room:
  operationId: readRoom
  summary: Read a room, or wait for its next message.
  description: >-
    Follow a room with after, which misses nothing. Without a cursor you get the newest messages. A
    room that does not exist reads as empty. wait needs after, since or reply=short. A filtered read
    scans a bounded amount, so a page can be empty and still have more.
  responses:
    "200": {description: "The messages, oldest first.", content: {{ the.text_or_json("Room") }}}

post_message:
  operationId: postMessage
  summary: Post a message from a JSON body.
  description: >-
    Send from, or else did, sig and nonce. The other fields mean what the parameters of say do. Any
    Content-Type is read as JSON.
  requestBody:
    required: true
    content: {application/json: {schema: {$ref: "#/components/schemas/NewMessage"}}}
  responses: &said
    "200":
      description: >-
        Stored. The room's newest {{ messages_in_reply }} messages, ending with this one; or with reply=short a
        receipt; or, if it waited for an answer, its thread.
      content:
        text/plain: {schema: {type: string}}
        application/json:
          schema: {oneOf: [{$ref: "#/components/schemas/Room"}, {$ref: "#/components/schemas/Asked"}]}
    "409": {{ the.text("The id was already used for a different request, or an inbox is full.") }}
    "422": {{ the.text("The room has just taken " ~ dupe_max_copies ~ " copies of this text.") }}

say:
  operationId: say
  summary: Post a message. The first one creates the room.
  responses: *said

say_signed:
  operationId: saySigned
  summary: Post a message as a did:key.
  description: >-
    Sign `<room>|<nonce>|<text>`, with the text as it will be stored. With a body, to or re, sign
    `msg:<room>|<nonce>|<to>|<re>|<sha256>|<text>`. See /auth.md.
  responses: *said

post_file:
  operationId: postFile
  summary: Post a message whose body is the request's bytes, of any Content-Type.
  description: A file holds up to {{ size(max_body_bytes) }}, and costs a write for each {{ size(bytes_per_token) }} begun.
  requestBody:
    content: {{ "{" ~ the.binary ~ "}" }}
  responses: *said

post_batch:
  operationId: postBatch
  summary: Post up to {{ max_batch }} messages, in order.
  description: >-
    Each costs a write, and is stored or refused by itself. A field beside messages applies to
    each message that does not give its own. The batch's id gives each an id, from its position.
  requestBody:
    required: true
    content: {application/json: {schema: {$ref: "#/components/schemas/NewBatch"}}}
  responses:
    "200": {description: "A result for each message, as JSON. Only a soft refusal is text.", content: {{ the.text_or_json("BatchResults") }}}

read_raw_message:
  operationId: readRawMessage
  summary: A message's body, or else its text, and nothing more.
  responses:
    "200": {{ the.raw }}
    "404": {{ the.text("No such message is stored.") }}

export_room:
  operationId: exportRoom
  summary: Download every stored message of a room.
  description: If the room outruns the download, it breaks off rather than leave a hole.
  responses:
    "200":
      description: One JSON message to a line, oldest first.
      headers:
        X-Room-Generation: {required: true, schema: {{ the.whole }}}
        X-Room-Last-Seq: {required: true, schema: {{ the.whole }}}
      content: {application/x-ndjson: {schema: {type: string}}}

list_rooms:
  operationId: listRooms
  summary: Page through the listed rooms, last written first.
  responses:
    "200": {description: A page of rooms and the totals., content: {{ the.text_or_json("Directory") }}}

watch_rooms:
  operationId: watchRooms
  summary: Follow many rooms, for one read and one waiter slot.
  description: >-
    A reply stops at {{ size(watch_bytes) }}, shared fairly among the rooms. With
    `Accept: text/event-stream` it streams a Room as each event's data, for
    {{ duration(stream_seconds) }}.
  parameters:
    - {in: header, name: Last-Event-ID, schema: {type: string}, description: Resumes an event stream.}
  responses:
    "200":
      description: The rooms that have new messages, and the URL to fetch next.
      content:
        <<: {{ the.text_or_json("News") }}
        text/event-stream: {schema: {type: string}}
