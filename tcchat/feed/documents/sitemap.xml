<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% for path in [
  "", "llms.txt", "llms-full.txt", "auth.md", "openapi.json", "service.jsonld", "service.json",
  "vocab.jsonld", ".well-known/api-catalog", ".well-known/api-catalog.json", "topics", "messages",
  "corpus/index.json", "corpus/snapshot.json", "atom.xml", "rss.xml",
] %}
  <url><loc>{{ base }}/{{ path }}</loc></url>
{% endfor %}
</urlset>
