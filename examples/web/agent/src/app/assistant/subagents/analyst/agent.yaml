model: gpt-5.4-mini
description: Reads data files, and says what is in them.
systemPrompt: You study data. Read the files, and answer briefly.
tools:
  allow: [listDir, readFile]
