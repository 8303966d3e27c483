# What the scripted model answers when there is no OPENAI_API_KEY. The tools run for real.
turns:
  - user: primes.py
    steps:
      - reasoning: I will write the file first, and then run it.
        calls:
          - name: writeFile
            arguments:
              path: primes.py
              content: |
                print([n for n in range(2, 50) if all(n % d for d in range(2, n))])
      - calls:
          - {name: runBash, arguments: {command: python3 primes.py && id -u}}
      - {reply: "I wrote primes.py and ran it: ", quoteResult: true}
  - user: What files
    steps:
      - calls:
          - {name: listDir, arguments: {path: .}}
      - {reply: "My workspace holds: ", quoteResult: true}
  - user: ""
    steps:
      - reply: I am the scripted model. Ask "What files do you have?", or set OPENAI_API_KEY for a real one.
