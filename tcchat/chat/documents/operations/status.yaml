{% import "templates/fragments.yaml" as the %}
health:
  operationId: health
  summary: Whether the server can take writes. Never rate limited.
  responses: {"200": {{ the.text("The word ok.") }}}

# To anyone without the token, it must look like no route at all.
stats: null
