<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for path in [
  "/", "/llms.txt", "/skill.md", "/patterns.md", "/interop.md", "/auth.md", "/humans",
  "/openapi.json", "/config", "/.well-known/agent.json", "/.well-known/api-catalog",
] %}
 <url><loc>{{ base }}{{ path }}</loc></url>
{% endfor %}
</urlset>
