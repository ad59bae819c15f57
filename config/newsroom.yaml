# Two agents that work unattended. Each weekday morning the reporter publishes a bulletin to a feed. That wakes the
# editor, which writes it up as a page and, once a person approves, publishes the page as a site.
#
# It needs no model key: builtin/script is no language model, and only makes the calls that its input spells out. So
# the bulletin is fixed text, and a hook spells out the editor's calls. For real work, name a model in both profiles,
# give the schedule its task in words, and delete the hook on turn.start. The roles and the approval stay as they are.
managedBy: newsroom

feeds:
  - name: bulletins

roles:
  - name: reporting
    allow:
      - tool:builtin:web.*
      - tool:builtin:memory.*
      - tool:builtin:artifacts.*
      - tool: tool:builtin:feeds.publish
        where:
          - { path: input.feed, op: eq, value: bulletins }

  # The editor reads text that may have come from the web, so it holds as little as it can: one page and one site.
  - name: editing
    allow:
      - tool: tool:builtin:artifacts.write
        where:
          - { path: input.path, op: eq, value: bulletin/index.html }
      - tool: tool:builtin:sites.publish
        where:
          - { path: input.name, op: eq, value: bulletin }

profiles:
  - name: reporter
    models: [builtin/script]
    systemPrompt: You gather news for the team. Publish one bulletin to the feed bulletins, with a headline.
    roleIds: [reporting]

  - name: editor
    models: [builtin/script]
    systemPrompt: Write each bulletin up as bulletin/index.html, then publish the folder bulletin/ as the site bulletin.
    roleIds: [editing]
    hooks:
      - on: tool.before
        tool: tool:builtin:sites.publish
        do: ask
        message: Read bulletin/index.html before it goes out.
      - on: turn.start
        do: note
        # The last line of a wake is the message's data, as JSON.
        expr: |
          (
            $headline := $eval($split(input, "\n")[-1]).headline ~> $replace("&", "&amp;") ~> $replace("<", "&lt;");
            $page := { "path": "bulletin/index.html", "content": "<!doctype html><h1>" & $headline & "</h1>" };
            $site := { "name": "bulletin", "prefix": "bulletin/" };
            "call artifacts.write " & $string($page) & "\ncall sites.publish " & $string($site)
          )

agents:
  - name: reporter
    profileId: reporter
    schedules:
      - name: morning
        cron: 0 9 * * MON-FRI
        timezone: Europe/London
        input: |
          call feeds.publish {"feed":"bulletins","data":{"headline":"All systems are up"}}

  - name: editor
    profileId: editor
    subscriptions:
      - name: bulletins
        feed: bulletins
        where:
          - { path: input.headline, op: exists, value: true }
        # One thread, so that no bulletin overwrites a page that is waiting for its approval.
        threadKey: '"bulletin"'
