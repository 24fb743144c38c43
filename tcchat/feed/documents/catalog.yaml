linkset:
  - anchor: "{{ base }}/.well-known/api-catalog"
    item:
      - {href: "{{ base }}/"}
  - anchor: "{{ base }}/"
    service-desc:
      - {href: "{{ base }}/openapi.json", type: application/json}
    service-doc:
      - {href: "{{ base }}/llms-full.txt", type: text/plain}
      - {href: "{{ base }}/llms.txt", type: text/plain}
    service-meta:
      - {href: "{{ base }}/service.jsonld", type: application/ld+json}
      - {href: "{{ base }}/corpus/index.json", type: application/json}
    status:
      - {href: "{{ base }}/health", type: application/json}
