# What the scripted model answers, for the assistant and for its analyst. The tools run for real.
turns:
  - user: dashboard
    system: You make small reports
    steps:
      - reply: I'll look at the data first, and then build the page.
        calls:
          - name: writeTodos
            arguments:
              todos:
                - {content: Study the sales data, status: in_progress}
                - {content: Build the page, status: pending}
                - {content: Serve it for a preview, status: pending}
      - calls:
          - {name: task, arguments: {subagent: analyst, input: "What is in data/?"}}
      - calls:
          - name: writeTodos
            arguments:
              todos:
                - {content: Study the sales data, status: completed}
                - {content: Build the page, status: in_progress}
                - {content: Serve it for a preview, status: pending}
          - name: writeFile
            arguments:
              path: site/style.css
              content: |
                body { font: 15px system-ui; margin: 2rem; color: #1c2430 }
                h1 { font-size: 1rem; color: #5b6675; margin: 0 }
                h2 { font-size: 2.4rem; margin: 0.2rem 0 2rem }
                p { margin: 1.3rem 0 }
                b { float: right }
                i { display: block; height: 14px; margin-top: 6px; border-radius: 4px; background: #0f9488 }
      - calls:
          - {name: runBash, arguments: {command: python3 build.py}}
      - calls:
          - {name: runBash, arguments: {command: python3 serve.py}}
      - calls:
          - name: writeTodos
            arguments:
              todos:
                - {content: Study the sales data, status: completed}
                - {content: Build the page, status: completed}
                - {content: Serve it for a preview, status: completed}
      - calls:
          - {name: showPanel, arguments: {panel: preview}}
      - reply: |
          The dashboard is in the preview. **North** leads with $647k, and **East** has doubled since Q1.
          The figures are in [totals.csv](totals.csv).
  - user: files
    system: You make small reports
    steps:
      - calls:
          - {name: runBash, arguments: {command: ls -R}}
      - calls:
          - {name: showPanel, arguments: {panel: files}}
      - reply: Those are this thread's files. You can download them in the panel, or upload your own.
  - system: You make small reports
    steps:
      - reply: |
          I am a **scripted model**, so I know only two requests:

          | Ask | To see |
          |---|---|
          | Build a sales dashboard | A plan, a subagent, an approval, live output and a preview |
          | Show me the files | This thread's workspace |

          For a real conversation, set `THREADYARD_URL` to an app of your own.
  - system: You study data
    steps:
      - delaySeconds: 0.5
        calls:
          - {name: listDir, arguments: {path: data}}
      - delaySeconds: 0.5
        calls:
          - {name: readFile, arguments: {path: data/sales.csv}}
      - delaySeconds: 0.5
        reply: data/sales.csv has the revenue of four regions over three quarters, in thousands of dollars.
