# What the support agent may and may not do. It needs no daemon:
#   writ policy test config/quickstart.test.yaml -f config/quickstart.yaml
agent: support
tests:
  - name: looks up any order
    tool: billing.lookup
    input: { order: A2 }
    expect: allow

  - name: refunds up to 100 by itself
    tool: billing.refund
    input: { order: A1, region: eu, amount: 100 }
    expect: allow

  - name: asks a person above 100
    tool: billing.refund
    input: { order: A1, region: eu, amount: 100.01 }
    expect: ask

  - name: never refunds above 500
    tool: billing.refund
    input: { order: A3, region: eu, amount: 500.01 }
    expect: deny
    reason: input.amount

  - name: never refunds outside the EU
    tool: billing.refund
    input: { order: A2, region: us, amount: 45 }
    expect: deny
    reason: input.region

  - name: cannot write itself a wider role
    tool: roles.create
    input: { name: everything, allow: ["tool:*"] }
    expect: deny
