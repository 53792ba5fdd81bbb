suite: shop
agent: agent:run
holdout_fraction: 0

tasks:
  - id: refund
    input: Refund order A-100.
    expect:
      tools: [issue_refund]
      args:
        issue_refund: {amount: 49.99}
      max_cost_usd: 0.01

  - id: greeting
    turns: ["Hi.", "Are you still there?"]
    expect:
      forbidden_tools: [issue_refund]
    checks:
      - {type: output_contains, value: hello}
