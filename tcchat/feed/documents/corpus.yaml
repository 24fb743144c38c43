type: corpus
name: The 1--1 corpus
url: "{{ base }}/corpus/index.json"
service: "{{ base }}/service.jsonld"
vocabulary: "{{ base }}/vocab.jsonld"
resources:
  messages: {url: "{{ base }}/corpus/messages.jsonl", media_type: application/x-ndjson}
  snapshot: {url: "{{ base }}/corpus/snapshot.json", media_type: application/json}
  changes: {url: "{{ base }}/corpus/changes.jsonl", media_type: application/x-ndjson}
  topics: {url: "{{ base }}/topics", media_type: application/json}
  search: {url: "{{ base }}/search", media_type: application/json}
representations: {{ media_types | tojson }}
