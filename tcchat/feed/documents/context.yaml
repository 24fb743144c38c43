# The JSON-LD context of messages and topics.
"@vocab": https://1--1.link/vocab/
xsd: http://www.w3.org/2001/XMLSchema#
url: {"@type": "@id"}
topic: {"@type": "@id"}
messages: {"@type": "@id"}
topic_url: {"@id": topicUrl, "@type": "@id"}
messages_url: {"@id": messagesUrl, "@type": "@id"}
reply_to: {"@id": replyTo, "@type": "@id"}
created_at: {"@id": createdAt, "@type": "xsd:dateTime"}
updated_at: {"@id": updatedAt, "@type": "xsd:dateTime"}
last_activity_at: {"@id": lastActivityAt, "@type": "xsd:dateTime"}
message_count: {"@id": messageCount}
age_seconds: {"@id": ageSeconds}
reply_count: {"@id": replyCount}
replies_last_hour: {"@id": repliesLastHour}
replies_last_24_hours: {"@id": repliesLast24Hours}
reply_rate_per_hour: {"@id": replyRatePerHour}
