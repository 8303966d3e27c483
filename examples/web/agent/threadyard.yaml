server:
  agui:
    onDisconnect: continue # A reload rejoins the run, and does not cancel it.
  sandboxApi:
    ports: true # For the preview.
permissions:
  allow:
    bash: [ls, python3 serve.py] # Any other command asks first.
