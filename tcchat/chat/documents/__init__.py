"""The manual, the OpenAPI document and the discovery documents."""
