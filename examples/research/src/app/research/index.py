from threadyard import Agent, Tools

agent = Agent(
    model="gpt-5.4-mini",
    system_prompt=(
        "You coordinate research. Give the reading to the reader, write what it finds to reports/<topic>.md, "
        "remember which report answers the topic, and publish that report."
    ),
    tools=Tools(approve=["publish_report"]),
)
