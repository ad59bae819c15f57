# A support agent that may look up any order, and refund up to 500 in the EU. Above 100, a person must approve.
roles:
  - name: eu-refunds
    allow:
      - tool:workspace:billing.lookup
      - tool: tool:workspace:billing.refund
        where:
          - { path: input.region, op: eq, value: eu }
          - { path: input.amount, op: gt, value: 0 }
          - { path: input.amount, op: lte, value: 500 }

profiles:
  - name: support
    # The model that `writ model add` tagged or, until there is one, a stand-in that needs no key.
    models: ["tag:default", "builtin/script"]
    systemPrompt: You help customers with their orders. Look an order up before you refund it.
    roleIds: [eu-refunds]
    hooks:
      - on: tool.before
        tool: tool:workspace:billing.refund
        unless:
          - { path: input.amount, op: lte, value: 100 }
        do: ask
        message: Refunds above 100 need approval.

agents:
  - name: support
    profileId: support
