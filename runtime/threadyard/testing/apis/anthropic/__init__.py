"""The APIs that serve Claude: Anthropic's Messages, and Bedrock's Converse."""
