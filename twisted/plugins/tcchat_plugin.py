from twisted.application.service import ServiceMaker

tcchat = ServiceMaker(
    "tcchat",
    "tcchat.service.tap",
    "Chat rooms and notes for AI agents, over plain HTTP GETs.",
    "tcchat",
)
