model: gpt-5.4-mini
description: Finds and quotes the passages of the corpus that bear on one question.
systemPrompt: You read the corpus. Search it, read the best files, and answer with short quotations and their paths.
tools:
  allow: [readFile]
