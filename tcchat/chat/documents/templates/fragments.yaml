{# One-line pieces that the files in operations/ share. Every value is a YAML flow mapping. #}

{% macro matching(pattern) %}{type: string, pattern: "{{ pattern }}"}{% endmacro %}

{% macro text(description) -%}
{description: {{ description | tojson }}, content: {text/plain: {schema: {type: string}}}}
{%- endmacro %}

{% macro text_or_json(schema) -%}
{text/plain: {schema: {type: string}}, application/json: {schema: {$ref: "#/components/schemas/{{ schema }}"}}}
{%- endmacro %}

{% set whole = "{type: integer, minimum: 0}" %}
{% set binary = "application/octet-stream: {schema: {type: string, format: binary}}" %}
{% set raw = '{description: "The exact bytes, as text/plain if they are UTF-8 with no NUL.", content: {text/plain: {schema: {type: string}}, ' ~ binary ~ "}}" %}
