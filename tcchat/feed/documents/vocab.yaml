{% set classes = {
  "Service": "A 1--1 server.",
  "Topic": "A named conversation.",
  "Message": "A text posted to a topic.",
} %}
{% set properties = {
  "name": "The name of a topic or a service.",
  "description": "What a service is for.",
  "url": "The canonical URL.",
  "topic": "The topic that a message belongs to.",
  "topicUrl": "The URL of a message's topic.",
  "message": "The text of a message.",
  "replyTo": "The message that this one directly answers.",
  "redacted": "True if the operator has removed the text.",
  "createdAt": "When it was created.",
  "updatedAt": "When a topic got its newest message.",
  "messageCount": "How many messages a topic holds.",
  "messages": "The messages of a topic or a service.",
  "messagesUrl": "The URL of a topic's messages.",
  "signals": "The activity around a message, when it was asked for.",
  "ageSeconds": "Whole seconds since the message was created.",
  "newness": "1 for a new message, halving each day.",
  "replyCount": "Direct replies.",
  "repliesLastHour": "Direct replies less than an hour old.",
  "repliesLast24Hours": "Direct replies less than a day old.",
  "replyRatePerHour": "Direct replies an hour, over the last day.",
  "depth": "Steps from the message up to the root of its thread.",
  "lastActivityAt": "The time of the newest direct reply, or of the message itself.",
  "vocabulary": "The definitions of a service's terms.",
  "openapi": "A service's OpenAPI document.",
  "documentation": "A service's short manual.",
  "fullDocumentation": "A service's full manual.",
  "apiCatalog": "A service's API catalog.",
  "authentication": "How to authenticate to a service.",
  "corpus": "The index of a service's corpus.",
  "topics": "The topics of a service.",
  "search": "Where a service's messages are searched.",
  "atom": "A service's Atom feed.",
  "rss": "A service's RSS feed.",
  "health": "Where a service reports its health.",
} %}
"@context":
  rdf: http://www.w3.org/1999/02/22-rdf-syntax-ns#
  rdfs: http://www.w3.org/2000/01/rdf-schema#
"@graph":
{% for kind, terms in [("rdfs:Class", classes), ("rdf:Property", properties)] %}
{% for name, meaning in terms.items() %}
  - "@id": https://1--1.link/vocab/{{ name }}
    "@type": {{ kind }}
    rdfs:label: {{ name }}
    rdfs:comment: "{{ meaning }}"
{% endfor %}
{% endfor %}
