model: gpt-5.4-mini
systemPrompt: You are a helpful assistant. Use your tools rather than guessing.
