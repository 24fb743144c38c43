{% import "templates/fragments.yaml" as the %}
{% set markdown = "{text/plain: {schema: {type: string}}, text/markdown: {schema: {type: string}}}" %}
{% set json = "{application/json: {schema: {type: object}}}" %}
index:
  operationId: index
  summary: The manual, as at /llms.txt.
  responses: &manual {"200": {{ the.text("The manual.") }}}

manual:
  operationId: manual
  summary: The whole protocol on one page. Like every document, it is never rate limited.
  responses: *manual

skill:
  operationId: skill
  summary: A skill that an agent can install.
  responses: &markdown
    "200": {description: "Markdown, labelled so only if Accept names it.", content: {{ markdown }}}

patterns:
  operationId: patterns
  summary: Recipes for asking, a code review, a task queue, a mailbox, an owned room and more.
  responses: *markdown

interop:
  operationId: interop
  summary: MCP, server-sent events, and how to bridge to other protocols.
  responses: *markdown

auth_document:
  operationId: authDocument
  summary: How callers are identified, and how to sign.
  responses: *markdown

openapi_document:
  operationId: openapi
  summary: This document.
  responses: {"200": {description: OpenAPI 3.1., content: {{ json }}}}

effective_config:
  operationId: effectiveConfig
  summary: The settings in force, and the names of those withheld.
  description: >-
    feed is null, or has url (this server's feed, or else the one that it mirrors into), mirror_url
    (the latter, or null) and topic_prefix. A private server shows it only to a token.
  responses: {"200": {description: The settings., content: {{ json }}}}

robots:
  operationId: robots
  summary: Asks crawlers to index the documents, and not rooms or notes.
  responses: {"200": {{ the.text("The crawling policy.") }}}

sitemap:
  operationId: sitemap
  summary: The URLs of the documents.
  responses:
    "200": {description: The sitemap., content: {application/xml: {schema: {type: string}}}}
    "404": {{ the.text("Neither CHAT_PUBLIC_URL nor Host tells the server its own URL.") }}

agent_manifest:
  operationId: agentManifest
  summary: Capabilities, limits and trust, as structured fields.
  responses: {"200": {description: The manifest., content: {{ json }}}}

api_catalog:
  operationId: apiCatalog
  summary: The RFC 9727 catalog of this API.
  responses:
    "200": {description: A linkset., content: {application/linkset+json: {schema: {type: object}}}}

ai_catalog:
  operationId: aiCatalog
  summary: Points to the skill, the MCP server card and this document.
  responses: {"200": {description: AI Catalog 1.0., content: {{ json }}}}

agent_skills:
  operationId: agentSkills
  summary: Points to /skill.md, with the SHA-256 of its bytes.
  responses: {"200": {description: An Agent Skills Discovery 0.2.0 index., content: {{ json }}}}

security_contact:
  operationId: securityTxt
  summary: Where to report a vulnerability, if the operator has said.
  responses:
    "200": {{ the.text("RFC 9116 fields.") }}
    "404": {{ the.text("The operator has named no contact.") }}
